// Named system prompts, and trials of a change on a share of the conversations. docs/rollouts.md explains them.
#pragma once

#include <map>

#include "config/reasoning.h"
#include "config/scheduling.h"

namespace reckon::config {

struct Prompt {
  std::map<std::string, std::string> versions;
  std::string current;
};
using Prompts = std::map<std::string, Prompt>;

struct Rollout {
  std::string name;
  double weight = 0;
  // One of these three is what the canary gets.
  std::string prompt;
  std::string version;
  Mention pool;
  std::optional<Policy> policy;

  bool rolls_back = true;  // By itself, once the canary is this much worse.
  double more_errors = 0.02;
  double slower = 1.5;
  double fewer_hits = 0.1;
  size_t min_requests = 50;

  // Changes with what is tried and its weight, so that an operator's override lapses when the file says something new.
  std::string key;
};

// Both throw a Failure.
Prompts read_prompts(const Node& list);
std::vector<Rollout> read_rollouts(const Node& list, const Prompts& prompts);
std::vector<std::string> names_of(const Prompts& prompts);

}  // namespace reckon::config
