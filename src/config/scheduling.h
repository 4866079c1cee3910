// The Scheduler's settings. docs/scheduling.md explains them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/clock.h"

namespace reckon::config {

class Node;

enum class Policy : uint8_t { kAuto, kLeastLoad, kRoundRobin, kSession, kPrefixHash };

// The most important comes first.
enum class Priority : uint8_t { kHigh, kNormal, kLow };
constexpr std::array<std::string_view, 3> kPriorityNames = {"high", "normal", "low"};

struct Scheduling {
  Policy policy = Policy::kAuto;
  size_t max_in_flight = 20'000;  // Per replica.
  size_t queue = 4096;
  Duration queue_wait = 30s;
  Duration hold = 2s;
  Duration ttft_target = 5s;
  Duration token_target = 50ms;
  Duration warm_up = 30s;
  Duration poll = 500ms;
  size_t cache_tokens = 500'000;  // Of a replica whose metrics do not say.
  double balance = 1.25;
  size_t routers = 1;
  bool hears_others = false;  // The other routers say where their prompts went.
  bool is_shared = false;     // Between several tenants.
};

// Both throw a Failure.
Scheduling read_scheduling(const Node& node);
Policy read_policy(const Node& node);

}  // namespace reckon::config
