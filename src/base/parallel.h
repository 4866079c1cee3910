#pragma once

#include <cstddef>
#include <functional>

namespace reckon {

// The cores that this process may use, by its affinity mask and its container's CPU quota.
size_t available_cores();

// Calls work(item, worker) for every item below `count`, on at most `threads` threads, and rethrows the first
// exception. `worker` is below `threads`.
void parallel_for(size_t count, size_t threads, const std::function<void(size_t item, size_t worker)>& work);

}  // namespace reckon
