// Comparisons on their way to other routers. They hold no text. Safe to use from many threads.
#pragma once

#include <atomic>

#include "reasoning/loop/shared_loop.h"

namespace reckon::reasoning {

class ComparisonOutbox {
 public:
  struct Item {
    SharedLoop::Identity loop;
    WallTime time;
    Comparison comparison;
  };

  void set_open(bool is_open) { is_open_ = is_open; }
  void post(const Item& item);  // It is dropped if too many wait.
  std::vector<std::string> collect();

  static std::optional<Item> read(std::string_view text);  // Nothing if it makes no sense.

 private:
  static constexpr size_t kMostWaiting = 256;

  std::atomic<bool> is_open_ = false;
  std::mutex mutex_;
  std::vector<std::string> waiting_;
};

}  // namespace reckon::reasoning
