#include "base/progress.h"

#include <unistd.h>

#include <cstdio>

#include "base/text.h"

namespace reckon {

Progress::~Progress() {
  if (is_open_) std::fputs("\n", stderr);
}

void Progress::advance(size_t steps) {
  constexpr size_t kWidth = 30;
  static const bool is_terminal = isatty(STDERR_FILENO) != 0;
  const std::lock_guard lock(mutex_);
  const size_t before = std::exchange(done_, std::min(total_, done_ + steps));
  const Instant now = Clock::now();
  if (done_ == before ||
      (is_terminal ? now - shown_ < 100ms && done_ < total_ : before * 10 / total_ == done_ * 10 / total_))
    return;
  shown_ = now;
  const size_t filled = kWidth * done_ / total_;
  const auto left =
      static_cast<size_t>(seconds(now - start_) * static_cast<double>(total_ - done_) / static_cast<double>(done_));
  const std::string line = concat(label_, " [", std::string(filled, '#'), std::string(kWidth - filled, '.'), "] ",
                                  done_, "/", total_, ", ", left, " s left");
  std::fputs((is_terminal ? concat("\r", line, "\x1b[K") : line + "\n").c_str(), stderr);
  is_open_ = is_terminal;
}

}  // namespace reckon
