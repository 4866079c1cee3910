#include "sim/baselines.h"

#include <algorithm>
#include <cmath>

namespace reckon::sim {

// Each with its defaults, and with the other settings that did best on some trace.
const Baseline::Row Baseline::kRows[] = {
    {"smg", Formula::kSmg, 64, 1.5, 0.3},
    {"smg-library", Formula::kSmg, 32, 1.1, 0.5},
    {"llm-d", Formula::kLlmD, 3, 2, 2},
    {"llm-d-9:2:2", Formula::kLlmD, 9, 2, 2},
    {"dynamo", Formula::kDynamo, 1},
    {"dynamo-16", Formula::kDynamo, 16},
    {"lmetric", Formula::kLMetric, 0},
    {"lmetric-pending", Formula::kLMetric, 1},
    {"dynamo-conditional", Formula::kDynamo, 1, 0, 0, true},
    {"dynamo-16-conditional", Formula::kDynamo, 16, 0, 0, true},
};

std::vector<std::string> Baseline::names() {
  std::vector<std::string> all;
  for (const Row& row : kRows) all.emplace_back(row.name);
  return all;
}

Baseline::Baseline(const std::string& name, uint64_t seed)
    : row_(*std::ranges::find(kRows, name, &Row::name)), random_(seed) {}

bool Baseline::splits(size_t uncached, size_t prompt) const {
  if (row_.formula == Formula::kLlmD) return uncached >= 16;
  return !row_.keeps_short_prompts || uncached >= 2048 || 10 * uncached >= 7 * prompt;
}

size_t Baseline::least(std::span<const ReplicaView* const> views,
                       const std::function<double(const ReplicaView&)>& cost) {
  size_t best = 0;
  size_t ties = 0;
  double lowest = INFINITY;
  for (size_t i = 0; i < views.size(); ++i) {
    const double own = cost(*views[i]);
    ties = own < lowest ? 0 : ties;
    if (own > lowest || random_.below(++ties) != 0) continue;
    lowest = own;
    best = i;
  }
  return best;
}

size_t Baseline::pick_as_smg(std::span<const ReplicaView* const> views, std::span<const Block> blocks, size_t prompt) {
  const auto [idlest, busiest] = std::ranges::minmax(views, {}, &ReplicaView::load);
  const auto most = static_cast<double>(busiest->load);
  const auto fewest = static_cast<double>(idlest->load);
  size_t chosen = least(views, [](const ReplicaView& view) { return static_cast<double>(view.load); });
  const auto end =
      std::ranges::partition_point(blocks, [&](const Block& block) { return owners_.contains(block.hash); });
  if (!(most - fewest > row_.a && most > row_.b * fewest) && end != blocks.begin() &&
      (end - 1)->end > row_.c * static_cast<double>(prompt)) {
    const auto owner = std::ranges::find(views, owners_[(end - 1)->hash], &ReplicaView::index);
    if (owner != views.end()) chosen = static_cast<size_t>(owner - views.begin());
  }
  for (const Block& block : blocks) owners_[block.hash] = static_cast<uint32_t>(views[chosen]->index);
  return chosen;
}

size_t Baseline::pick(std::span<const ReplicaView* const> views, std::span<const Block> blocks, size_t prompt) {
  if (row_.formula == Formula::kSmg) return pick_as_smg(views, blocks, prompt);
  const auto [shortest, longest] =
      std::ranges::minmax(views, {}, [](const ReplicaView* view) { return view->gauges.waiting; });
  const auto most_waiting = static_cast<double>(longest->gauges.waiting);
  const double spread = most_waiting - static_cast<double>(shortest->gauges.waiting);
  return least(views, [&](const ReplicaView& view) {
    const size_t matched = view.engine->cache().match(blocks);
    const auto fresh = static_cast<double>(prompt - (matched > 0 ? blocks[matched - 1].end : 0));
    const auto pending = static_cast<double>(view.pending);
    if (row_.formula == Formula::kLMetric)
      return std::max(1.0, row_.a * pending + fresh) * static_cast<double>(view.load + 1);
    if (row_.formula == Formula::kDynamo) {
      const Gauges now = view.engine->gauges();
      return row_.a * (pending + fresh) + now.occupancy * static_cast<double>(now.cache_tokens);
    }
    const double queue = spread > 0 ? (most_waiting - static_cast<double>(view.gauges.waiting)) / spread : 1;
    const double prefix = static_cast<double>(matched) / static_cast<double>(std::max<size_t>(blocks.size(), 1));
    return -(row_.a * prefix + row_.b * queue + row_.c * (1 - view.gauges.occupancy));
  });
}

}  // namespace reckon::sim
