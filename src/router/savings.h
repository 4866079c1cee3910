// Tokens and time saved: estimated from the predictions, and measured against the hold-out. The caller does the
// locking.
#pragma once

#include <map>
#include <optional>

#include "decision/decision.h"

namespace reckon::router {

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
  double estimated_tokens = 0;  // In all.
  std::optional<Measured> tokens;
  std::optional<Measured> seconds;
};

class SavingsLedger {
 public:
  void record(const Decision& decision);
  [[nodiscard]] std::vector<Saving> savings() const;

 private:
  struct Sample {
    double count = 0;
    double mean = 0;
    double squares = 0;

    void add(double value);
  };
  struct Entry {
    double estimated_tokens = 0;
    Sample tokens[2];  // Decided, and held out.
    Sample seconds[2];
  };

  static std::optional<Saving::Measured> difference(const Sample (&samples)[2]);

  std::map<std::string, Entry> by_model_;
};

}  // namespace reckon::router
