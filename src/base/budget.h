// A limit on the bytes that requests hold in memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace reckon {

class ByteBudget {
 public:
  ByteBudget() = default;
  // A share of another budget. What is claimed from the share counts against both.
  explicit ByteBudget(ByteBudget& whole) : whole_(&whole) {}

  void set_limit(size_t bytes) { limit_ = bytes; }
  [[nodiscard]] size_t limit() const { return limit_; }
  [[nodiscard]] size_t used() const { return used_; }

 private:
  friend class ByteClaim;

  // A share with several claims may hold this many times what it leaves free, so no share can fill the whole.
  static constexpr size_t kMostTimesWhatIsFree = 3;

  [[nodiscard]] bool grow(size_t from, size_t to) {
    const size_t used = used_ += to - from;
    bool fits = used <= limit_;
    if (whole_ != nullptr) {
      const size_t in_all = whole_->used_ += to - from;
      const size_t limit = whole_->limit_;
      fits = fits && in_all <= limit && (used == to || used / kMostTimesWhatIsFree <= limit - in_all);
    }
    if (!fits) shrink(to - from);
    return fits;
  }

  void shrink(size_t bytes) {
    used_ -= bytes;
    if (whole_ != nullptr) whole_->used_ -= bytes;
  }

  ByteBudget* whole_ = nullptr;
  std::atomic<size_t> limit_ = SIZE_MAX;
  std::atomic<size_t> used_ = 0;
};

// One buffer's part of a budget, given back when the claim ends.
class ByteClaim {
 public:
  explicit ByteClaim(ByteBudget& budget) : budget_(budget) {}
  ByteClaim(const ByteClaim&) = delete;
  ByteClaim& operator=(const ByteClaim&) = delete;
  ~ByteClaim() { release(); }

  // False, with the claim unchanged, if growing to this size would pass the limit.
  [[nodiscard]] bool resize(size_t bytes) {
    if (bytes > bytes_ && !budget_.grow(bytes_, bytes)) return false;
    if (bytes < bytes_) budget_.shrink(bytes_ - bytes);
    bytes_ = bytes;
    return true;
  }

  void release() { static_cast<void>(resize(0)); }

 private:
  ByteBudget& budget_;
  size_t bytes_ = 0;
};

}  // namespace reckon
