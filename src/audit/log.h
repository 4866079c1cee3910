// One line per request and per operator's action. A thread of its own writes them, so a slow disk holds up no request.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "audit/journal.h"
#include "audit/record.h"

namespace reckon::audit {

class Log {
 public:
  Log();

  // Null turns the log off. Records that are not written yet go to the new journal.
  void write_to(std::shared_ptr<Journal> journal);
  void record(const Decision& decision);
  void record(std::string json);

  // Because the disk failed, or fell more than kMostPendingBytes behind.
  [[nodiscard]] size_t lost() const { return lost_; }
  [[nodiscard]] bool is_failing() const { return is_on_ && is_failing_; }

 private:
  static constexpr size_t kMostPendingBytes = size_t{16} << 20;

  void keep_writing(const std::stop_token& stop);
  bool write(const std::shared_ptr<Journal>& journal, std::vector<std::string>& records);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::shared_ptr<Journal> journal_;
  std::vector<std::string> pending_;
  size_t pending_bytes_ = 0;
  std::atomic<bool> is_on_ = false;
  std::atomic<bool> is_failing_ = false;
  std::atomic<size_t> lost_ = 0;
  // The writer's own.
  std::shared_ptr<Journal> resumed_;
  size_t reported_lost_ = 0;
  std::jthread writer_;  // Last, so that it stops first, after writing what is pending.
};

}  // namespace reckon::audit
