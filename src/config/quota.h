// The limits of one tenant or one key.
#pragma once

#include "base/calendar.h"

namespace reckon::config {

class Node;

constexpr double kCostUnits = 1e9;  // Costs are whole billionths of the prices' currency, so that their sums are exact.

struct Budget {
  int64_t tokens = 0;  // 0: no limit, here and below.
  int64_t cost = 0;
  Period period = Period::kMonth;
};

struct Quota {
  std::string holder;  // What its use is counted under.
  size_t requests_per_minute = 0;
  size_t tokens_per_minute = 0;
  size_t concurrency = 0;
  std::optional<Budget> budget{};

  [[nodiscard]] std::string_view kind() const { return std::string_view(holder).substr(0, holder.find('/')); }
};

inline std::string tenant_holder(const std::string& name) { return "tenant/" + name; }
inline std::string key_holder(const std::string& id) { return "key/" + id; }

Quota read_quota(const Node& limits, std::string holder);  // Throws a Failure.

}  // namespace reckon::config
