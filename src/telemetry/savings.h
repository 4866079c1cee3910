// Tokens and time saved: estimated from the predictions, and measured against the hold-out. The caller does the
// locking.
#pragma once

#include <map>
#include <optional>
#include <unordered_set>

#include "base/sample.h"
#include "decision/decision.h"

namespace reckon::telemetry {

struct Saving {
  // Per request, with the ends of a 95% interval.
  struct Measured {
    double mean;
    double low;
    double high;
  };

  std::string model;
  size_t decided = 0;
  size_t held_out = 0;
  double estimated_tokens = 0;  // In all, as is the next.
  double estimated_seconds = 0;
  std::optional<Measured> tokens;
  std::optional<Measured> seconds;
};

class SavingsLedger {
 public:
  void record(const Decision& decision);
  void keep_only(const std::unordered_set<std::string>& models);
  [[nodiscard]] std::vector<Saving> savings() const;

 private:
  struct Entry {
    double estimated_tokens = 0;
    double estimated_seconds = 0;
    Sample tokens[2];  // Decided, and held out.
    Sample seconds[2];
  };

  static std::optional<Saving::Measured> difference(const Sample (&samples)[2]);

  std::map<std::string, Entry> by_model_;
};

}  // namespace reckon::telemetry
