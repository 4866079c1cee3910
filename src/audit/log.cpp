#include "audit/log.h"

#include "base/log.h"

namespace reckon::audit {
namespace {

constexpr Duration kRetryPause = 200ms;
constexpr Duration kLongestIdle = 1min;

}  // namespace

Log::Log() : writer_([this](const std::stop_token& stop) { keep_writing(stop); }) {}

void Log::write_to(std::shared_ptr<Journal> journal) {
  const std::lock_guard lock(mutex_);
  is_on_ = journal != nullptr;
  if (journal) journal_ = std::move(journal);
}

void Log::record(const Decision& decision) {
  if (is_on_) record(format_record(decision));
}

void Log::record(std::string json) {
  if (!is_on_) return;
  const std::lock_guard lock(mutex_);
  if (pending_bytes_ > kMostPendingBytes / 2) is_failing_ = true;
  if (pending_bytes_ + json.size() > kMostPendingBytes) return static_cast<void>(++lost_);
  if (pending_.empty()) wake_.notify_one();
  pending_bytes_ += json.size();
  pending_.push_back(std::move(json));
}

// Leaves in `records` what is to be tried again.
bool Log::write(const std::shared_ptr<Journal>& journal, std::vector<std::string>& records) {
  try {
    if (journal != resumed_) journal->resume(resumed_.get());
    resumed_ = journal;
    if (const size_t lost = lost_; lost > reported_lost_) {
      journal->append(std::array{begin_event("gap").field("lost", lost - reported_lost_).end_object().take()});
      reported_lost_ = lost;
    }
    journal->append(records);
    records.clear();
    journal->tidy();
    if (is_failing_.exchange(false)) log::info("the audit log is being written again");
    return true;
  } catch (const Failure& failure) {
    if (!is_failing_.exchange(true)) {
      log::warn(concat(journal->must_not_lose() ? "requests are refused until they can be audited: "
                                                : "audit records are being lost: ",
                       failure.error().line()));
    }
    if (!journal->must_not_lose()) lost_ += std::exchange(records, {}).size();
    return false;
  }
}

void Log::keep_writing(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  for (bool is_last = false; !is_last;) {
    wake_.wait_for(lock, stop, is_failing_ ? kRetryPause : kLongestIdle, [&] { return !pending_.empty(); });
    is_last = stop.stop_requested();
    const std::shared_ptr<Journal> journal = journal_;
    if (!journal) continue;
    std::vector<std::string> records = std::exchange(pending_, {});
    const size_t bytes = pending_bytes_;
    lock.unlock();
    const bool worked = write(journal, records);
    if (!is_last)
      std::this_thread::sleep_for(
          worked || records.empty() ? 1ms : kRetryPause);  // Under load, many records then share one write.
    lock.lock();
    if (records.empty()) pending_bytes_ -= bytes;
    pending_.insert(pending_.begin(), std::make_move_iterator(records.begin()), std::make_move_iterator(records.end()));
  }
}

}  // namespace reckon::audit
