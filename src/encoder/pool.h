// The threads that run a transformer, and their queue.
//
// A free thread starts on whatever is waiting at once, so batches form only under load. Tenants take turns. Short and
// long texts queue apart and share the threads' time, and a thread with nothing of its own helps with another's pass.
#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "base/ids.h"
#include "encoder/pass.h"

namespace reckon::encoder {

// Jobs that are not quick come a few at a time from a longer piece of work, whose owner limits them.
enum class Urgency : uint8_t { kQuick, kPatient, kBackground };

struct Job {
  TenantId tenant = TenantId::kAnonymous;
  std::vector<int32_t> ids;
  Instant start_by = Instant::max();
  // Called once, on a pool thread: with the result, which lasts for the call, or with null if it started too late.
  std::function<void(const Hidden*)> done;
  Urgency urgency = Urgency::kQuick;
};

struct PoolLimits {
  size_t threads = 1;
  size_t batch_texts = 32;
  size_t waiting_per_tenant = 256;
};

class Pool {
 public:
  Pool(const Transformer& model, PoolLimits limits);
  ~Pool() { stop(); }

  void stop();  // Finishes the jobs that it has accepted.

  // False, and `done` is never called, if the tenant has too many quick jobs waiting or the pool is stopping.
  bool submit(Job job);

 private:
  struct Batch {
    explicit Batch(const Transformer& model) : pass(model) {}

    Pass pass;
    std::vector<Job> jobs;
    std::vector<Job> late;
    std::thread::id owner;
    size_t stage = 0;
    size_t started = 0;
    size_t finished = 0;
  };
  using Batches = std::list<Batch>;

  struct Lane {
    std::map<TenantId, std::deque<Job>> waiting;
    TenantId last_served{};
    Batches running;
    Duration time_used{};
  };

  void work();
  Batches::iterator find_task(Lane& lane);
  void fill(Batch& batch, Lane& lane) const;
  void run_task(Lane& lane, Batches::iterator batch, Scratch& scratch, std::unique_lock<std::mutex>& lock);

  const Transformer& model_;
  PoolLimits limits_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::array<Lane, 3> lanes_;  // Short, long and background.
  Batches spare_;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

// Runs the model on every text and waits. take(index, result) is called on the pool's threads.
void run_all(const Transformer& model, PoolLimits limits, std::vector<std::vector<int32_t>> texts,
             const std::function<void(size_t, const Hidden&)>& take);

}  // namespace reckon::encoder
