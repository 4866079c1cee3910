// The changes to the cache that Valkey has yet to be told of. Safe to use from many threads.
#pragma once

#include <algorithm>
#include <deque>
#include <mutex>

#include "base/limits.h"
#include "cache/entry.h"

namespace reckon::cache {

struct Change {
  // An evicted entry only leaves Valkey. A removed one must leave the other routers too.
  enum class Kind : uint8_t { kStored, kEvicted, kRemoved };

  Kind kind;
  std::string id;
  EntryPtr entry{};

  [[nodiscard]] size_t bytes() const { return entry ? entry->bytes() : 128; }
};

class ChangeQueue {
 public:
  void set_open(bool is_open) {
    const std::lock_guard lock(mutex_);
    is_open_ = is_open;
    changes_.clear();
    bytes_ = 0;
  }

  // New entries may fill only part of the queue, since a lost one costs just a hit elsewhere.
  void add(Change change) {
    const std::lock_guard lock(mutex_);
    if (!is_open_ || bytes_ + change.bytes() > (change.entry ? kMostBytes / 4 : kMostBytes)) return;
    bytes_ += change.bytes();
    changes_.push_back(std::move(change));
  }

  // They stay until drop(), so that none is lost if Valkey fails.
  [[nodiscard]] std::vector<Change> oldest(size_t most) const {
    const std::lock_guard lock(mutex_);
    return {changes_.begin(), changes_.begin() + static_cast<ptrdiff_t>(std::min(most, changes_.size()))};
  }

  void drop(size_t count) {
    const std::lock_guard lock(mutex_);
    for (; count > 0 && !changes_.empty(); --count) {
      bytes_ -= changes_.front().bytes();
      changes_.pop_front();
    }
  }

 private:
  static constexpr size_t kMostBytes = 64 * kMiB;

  mutable std::mutex mutex_;
  bool is_open_ = false;
  std::deque<Change> changes_;
  size_t bytes_ = 0;
};

}  // namespace reckon::cache
