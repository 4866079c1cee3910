#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

namespace reckon {

size_t available_cores() {
  cpu_set_t allowed;
  size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? static_cast<size_t>(CPU_COUNT(&allowed)) : 1;
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  size_t quota = 0;
  size_t period = 0;
  if (limit >> quota >> period && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  return std::max<size_t>(cores, 1);
}

void parallel_for(size_t count, size_t threads, const std::function<void(size_t, size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::exception_ptr failure;
  std::once_flag failed;
  const auto run = [&](size_t worker) {
    try {
      for (size_t item = next++; item < count; item = next++) work(item, worker);
    } catch (...) {
      next = count;
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (size_t worker = 1; worker < std::min(threads, count); ++worker) helpers.emplace_back(run, worker);
    run(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace reckon
