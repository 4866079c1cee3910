// A progress bar on standard error. Where that is no terminal, a line for each tenth. Safe to use from many threads.
#pragma once

#include <mutex>
#include <string>

#include "base/clock.h"

namespace reckon {

class Progress {
 public:
  Progress(std::string label, size_t total) : label_(std::move(label)), total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(size_t steps = 1);

 private:
  std::string label_;
  size_t total_;
  size_t done_ = 0;
  Instant start_ = Clock::now();
  Instant shown_ = start_;
  bool is_open_ = false;
  std::mutex mutex_;
};

}  // namespace reckon
