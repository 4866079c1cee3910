#include "request/recorder.h"

#include <algorithm>

namespace reckon::request {

RequestRecorder::~RequestRecorder() {
  if (is_dry_run_) return;
  decision_.signals = std::move(signals_);
  if (guards_) decision_.guards = std::move(*guards_);
  router_.audit.record(decision_);
  if (decision_.trace.is_sampled && !router_.spans.add(decision_)) router_.metrics.count_spans("dropped", 1);
  router_.metrics.record(std::move(decision_));
}

void RequestRecorder::start_signals(const Snapshot& snapshot, SaltedTenant tenant, std::string_view question) {
  signals_.reserve(snapshot.models.signals.size());
  for (const auto& signal : snapshot.models.signals) {
    SignalRecord& record = signals_.emplace_back(SignalRecord{signal->settings().name});
    signal->read(tenant.tenant, question, [self = shared_from_this(), &record](const classify::SignalReading& reading) {
      record.was_read = true;
      record.truncated = reading.truncated;
      for (const classify::Finding& finding : reading.findings) {
        if (std::ranges::count(record.labels, finding.label) == 0) record.labels.push_back(finding.label);
      }
    });
  }
}

}  // namespace reckon::request
