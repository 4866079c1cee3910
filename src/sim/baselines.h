// Other routers' published formulas. They get the engines' real caches, undelayed, and metrics that are 50 ms old at
// most.
#pragma once

#include <string>

#include "base/hash.h"
#include "sim/engine.h"

namespace reckon::sim {

// What a baseline knows of one replica.
struct ReplicaView {
  const Engine* engine;
  size_t index;
  size_t load = 0;     // In flight.
  size_t pending = 0;  // Uncached tokens of those without a first token.
  Gauges gauges{};
};

class Baseline {
 public:
  static std::vector<std::string> names();
  Baseline(const std::string& name, uint64_t seed);

  // The place in `views` of its choice.
  size_t pick(std::span<const ReplicaView* const> views, std::span<const Block> blocks, size_t prompt);
  // Whether it has a prefill replica read a prompt of which its choice lacks this much.
  [[nodiscard]] bool splits(size_t uncached, size_t prompt) const;

 private:
  enum class Formula : uint8_t { kSmg, kLlmD, kDynamo, kLMetric };
  struct Row {
    std::string_view name;
    Formula formula;
    double a;
    double b = 0;
    double c = 0;
    bool keeps_short_prompts = false;
  };
  static const Row kRows[];

  size_t least(std::span<const ReplicaView* const> views, const std::function<double(const ReplicaView&)>& cost);
  size_t pick_as_smg(std::span<const ReplicaView* const> views, std::span<const Block> blocks, size_t prompt);

  Row row_;
  Random random_;
  boost::unordered_flat_map<uint64_t, uint32_t> owners_;  // smg's own tree, which is never trimmed.
};

}  // namespace reckon::sim
