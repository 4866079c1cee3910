// Keeps the loops and the cost factors across restarts. A thread of its own writes the file, so that nothing waits for
// the disk.
#pragma once

#include <condition_variable>
#include <thread>

#include "reasoning/memory.h"

namespace reckon::reasoning {

class LearnedFile {
 public:
  explicit LearnedFile(Memory& memory);

  // Beside the state file, or "" if this configuration keeps none.
  static std::string path_for(const config::Config& config);

  // Reads the file, if it exists, and writes to it from now on. This waits for the disk, and changes nothing if it
  // throws a Failure. With "", nothing is written.
  void keep_in(const std::string& path);

 private:
  void save_if_changed();
  void keep_saving(const std::stop_token& stop);

  Memory& memory_;
  std::mutex mutex_;
  std::string path_;
  uint64_t saved_revision_ = 0;
  bool is_failing_ = false;
  std::condition_variable_any never_;
  std::jthread writer_;  // Last, so that it stops first, after saving what has changed.
};

}  // namespace reckon::reasoning
