// One JSON line per request. A thread of its own writes them, so a slow disk holds up no request.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "base/file.h"
#include "decision/decision.h"
#include "json/writer.h"

namespace reckon::audit {

std::string timestamp(WallTime time);                              // RFC 3339, in UTC.
void write_choices(json::Writer& line, const Decision& decision);  // What is known before the reply.
std::string format_record(const Decision& decision);

class Log {
 public:
  Log();

  // Null turns the log off. Records that are not written yet go to the new file.
  void write_to(std::shared_ptr<File> file);
  void record(const Decision& decision);

  // Because the disk failed, or fell more than kMostPendingBytes behind.
  [[nodiscard]] size_t lost() const { return lost_; }

 private:
  static constexpr size_t kMostPendingBytes = size_t{16} << 20;

  void keep_writing(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::shared_ptr<File> file_;
  std::string pending_;
  std::atomic<bool> is_on_ = false;
  std::atomic<size_t> lost_ = 0;
  std::jthread writer_;  // Last, so that it stops first, after writing what is pending.
};

}  // namespace reckon::audit
