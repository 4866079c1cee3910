// A limit on the bytes that all requests together hold in memory.
#pragma once

#include <atomic>
#include <cstddef>

namespace reckon {

class ByteBudget {
 public:
  void set_limit(size_t bytes) { limit_ = bytes; }
  [[nodiscard]] size_t limit() const { return limit_; }
  [[nodiscard]] size_t used() const { return used_; }

 private:
  friend class ByteClaim;

  std::atomic<size_t> limit_ = SIZE_MAX;
  std::atomic<size_t> used_ = 0;
};

// One buffer's share of the budget, given back when the claim ends.
class ByteClaim {
 public:
  explicit ByteClaim(ByteBudget& budget) : budget_(budget) {}
  ByteClaim(const ByteClaim&) = delete;
  ByteClaim& operator=(const ByteClaim&) = delete;
  ~ByteClaim() { release(); }

  // False, with the claim unchanged, if growing to this size would pass the limit.
  [[nodiscard]] bool resize(size_t bytes) {
    if (bytes == bytes_) return true;
    const size_t change = bytes - bytes_;  // Wraps when shrinking, which the addition undoes.
    if (budget_.used_.fetch_add(change) + change > budget_.limit_ && bytes > bytes_) {
      budget_.used_ -= change;
      return false;
    }
    bytes_ = bytes;
    return true;
  }

  void release() { static_cast<void>(resize(0)); }

 private:
  ByteBudget& budget_;
  size_t bytes_ = 0;
};

}  // namespace reckon
