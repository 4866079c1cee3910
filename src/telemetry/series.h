// Labelled Prometheus metrics that are cheap to look up. The caller does the locking.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <unordered_map>
#include <unordered_set>

#include "base/text.h"

namespace reckon::telemetry {

using prometheus::Counter;
using prometheus::Histogram;
using prometheus::Registry;

// A replica can list new adapters for ever. Past this many series, a metric's new ones share the label "other".
constexpr size_t kMostSeries = 4096;

// One metric's series by label values. The library's own look-up builds a map on every call.
template <class Metric>
class Series {
 public:
  Series(Registry& registry, const std::string& name, const std::string& help, std::vector<std::string> labels)
      : family_(prometheus::detail::Builder<Metric>().Name(name).Help(help).Register(registry)),
        labels_(std::move(labels)) {}

  Metric& with(std::initializer_list<std::string_view> values) {
    key_.clear();
    for (const std::string_view value : values) append(key_, value, '\0');
    if (const auto known = known_.find(key_); known != known_.end()) return *known->second;
    const bool full = known_.size() >= kMostSeries;
    if (full && other_ != nullptr) return *other_;
    prometheus::Labels labels;
    for (size_t i = 0; i < labels_.size(); ++i) labels[labels_[i]] = full ? "other" : values.begin()[i];
    Metric& metric = add(labels);
    (full ? other_ : known_[key_]) = &metric;
    return metric;
  }

  // Removes the series whose `label`, if the metric has it, is none of these.
  void keep_only(std::string_view label, const std::unordered_set<std::string>& values) {
    const auto place = static_cast<size_t>(std::ranges::find(labels_, label) - labels_.begin());
    if (place == labels_.size()) return;
    std::erase_if(known_, [&](const auto& entry) {
      if (values.contains(std::string(split(entry.first, '\0')[place]))) return false;
      if (entry.second == other_) other_ = nullptr;
      family_.Remove(entry.second);
      return true;
    });
  }

 private:
  Metric& add(const prometheus::Labels& labels) {
    if constexpr (std::is_same_v<Metric, Histogram>) {
      return family_.Add(labels, Histogram::BucketBoundaries{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10,
                                                             30, 60, 120, 300, 600});
    } else {
      return family_.Add(labels);
    }
  }

  prometheus::Family<Metric>& family_;
  std::vector<std::string> labels_;
  std::unordered_map<std::string, Metric*> known_;
  Metric* other_ = nullptr;
  std::string key_;
};

prometheus::Gauge& gauge(Registry& registry, const std::string& name, const std::string& help,
                         const prometheus::Labels& labels);
template <class Number>
void set_gauge(Registry& registry, const std::string& name, const std::string& help, Number value,
               const prometheus::Labels& labels = {}) {
  gauge(registry, name, help, labels).Set(static_cast<double>(value));
}

std::string as_text(const Registry& registry);

}  // namespace reckon::telemetry
