#include "fleet/gauges.h"

#include <cmath>
#include <map>

#include "base/hash.h"
#include "base/text.h"

namespace reckon::fleet {
namespace {

constexpr double kLargestCount = 1e9;
constexpr size_t kMostAdapters = 64;
constexpr size_t kMostRanks = 256;

std::string_view label(std::string_view line, std::string_view name) {
  for (const char before : {'{', ','}) {
    const size_t at = line.find(concat(before, name, "=\""));
    if (at == std::string_view::npos) continue;
    line.remove_prefix(at + name.size() + 3);
    return line.substr(0, line.find('"'));
  }
  return {};
}

double number(std::string_view text) {
  const double value = parse_number<double>(text).value_or(0);
  return std::isfinite(value) && value > 0 ? value : 0;
}

size_t count(double value) { return static_cast<size_t>(std::min(value, kLargestCount)); }

// False if Reckon has no use for the line.
bool read_line(std::string_view line, std::string_view name, double value, Gauges& gauges, double& newest_adapters) {
  if (name == "vllm:num_requests_running" || name == "sglang:num_running_reqs" ||
      name == "llamacpp:requests_processing") {
    gauges.running += count(value);
  } else if (name == "vllm:num_requests_waiting" || name == "sglang:num_queue_reqs" ||
             name == "llamacpp:requests_deferred") {
    gauges.waiting += count(value);
  } else if (name == "vllm:kv_cache_usage_perc" || name == "vllm:gpu_cache_usage_perc" ||
             name == "sglang:token_usage") {
    gauges.occupancy = std::clamp(value, gauges.occupancy, 1.0);
  } else if (name == "vllm:cache_config_info") {
    gauges.block_tokens = count(number(label(line, "block_size")));
    // A hybrid model's blocks are shared between its groups of layers, so their product would be too much.
    const double stated = number(label(line, "kv_cache_size_tokens"));
    gauges.cache_tokens +=
        count(stated > 0 ? stated : number(label(line, "num_gpu_blocks")) * number(label(line, "block_size")));
  } else if (name == "vllm:engine_sleep_state") {
    const std::string_view state = label(line, "sleep_state");
    if (state == "awake" && value == 0) gauges.is_asleep = true;
    if ((state == "weights_offloaded" || state == "discard_all") && value > 0) gauges.has_dropped_cache = true;
  } else if (name == "vllm:prompt_tokens_total" || name == "sglang:prompt_tokens_total" ||
             name == "llamacpp:prompt_tokens_total") {
    gauges.prompt_tokens += value;
  } else if (name == "sglang:max_total_num_tokens") {
    gauges.cache_tokens = count(value);
  } else if (name == "sglang:page_size") {
    gauges.block_tokens = count(value);
  } else if (name == "vllm:lora_requests_info" && value > newest_adapters) {
    // Each set of adapters that has been running is a series, whose value is when that was.
    newest_adapters = value;
    gauges.adapters.clear();
    for (const std::string_view adapter : split(label(line, "running_lora_adapters"), ',')) {
      if (!trim(adapter).empty() && gauges.adapters.size() < kMostAdapters)
        gauges.adapters.push_back(hash64(trim(adapter)));
    }
  } else {
    return false;
  }
  return true;
}

// A rank takes from the lines without a rank what its own do not say.
std::vector<Gauges> as_ranks(const Gauges& common, std::map<uint32_t, Gauges> labelled) {
  if (labelled.empty()) return {common};
  std::vector<Gauges> ranks;
  for (auto& [label, rank] : labelled) {
    rank.label = label;
    rank.start_time = common.start_time;
    if (rank.cache_tokens == 0) rank.cache_tokens = common.cache_tokens;
    if (rank.block_tokens == 0) rank.block_tokens = common.block_tokens;
    if (rank.adapters.empty()) rank.adapters = common.adapters;
    rank.occupancy = std::max(rank.occupancy, common.occupancy);
    if (ranks.empty()) {
      rank.running += common.running;
      rank.waiting += common.waiting;
      rank.prompt_tokens += common.prompt_tokens;
    }
    rank.is_asleep = rank.is_asleep || common.is_asleep;
    rank.has_dropped_cache = rank.has_dropped_cache || common.has_dropped_cache;
    ranks.push_back(std::move(rank));
  }
  return ranks;
}

}  // namespace

std::vector<Gauges> parse_gauges(std::string_view text) {
  Gauges common;
  std::map<uint32_t, Gauges> labelled;
  bool is_known = false;
  double newest_adapters = -1;
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view name = line.substr(0, line.find_first_of("{ "));
    if (line.starts_with('#') || name.ends_with("_bucket") || name.size() == line.size()) continue;
    const std::string_view after = trim(line.substr(line[name.size()] == '{' ? line.rfind('}') + 1 : name.size()));
    const double value = number(after.substr(0, after.find(' ')));
    const bool is_sglang = name.starts_with("sglang:");
    // With priority scheduling, SGLang gives a total under an empty priority, and then its parts.
    if (is_sglang && !label(line, "priority").empty()) continue;
    if (name == "process_start_time_seconds") common.start_time = value;
    const bool is_of_rank = (is_sglang || name.starts_with("vllm:")) && name != "vllm:lora_requests_info";
    const auto rank = is_of_rank ? parse_number<uint32_t>(label(line, is_sglang ? "dp_rank" : "engine")) : std::nullopt;
    if (rank && (is_sglang ? *rank : labelled.size() - labelled.count(*rank)) >= kMostRanks) continue;
    // vLLM's header counts the ranks of one address from 0, whatever their labels. SGLang's takes the label, and its
    // ranks may publish nothing until they have served.
    for (uint32_t lower = 0; is_sglang && lower < rank; ++lower) labelled.try_emplace(lower);
    is_known = read_line(line, name, value, rank ? labelled[*rank] : common, newest_adapters) || is_known;
  }
  return is_known ? as_ranks(common, std::move(labelled)) : std::vector<Gauges>();
}

std::vector<uint32_t> labels_of(std::span<const Gauges> ranks) {
  std::vector<uint32_t> labels(std::max<size_t>(ranks.size(), 1));
  std::ranges::transform(ranks, labels.begin(), &Gauges::label);
  return labels;
}

Gauges of_server(std::span<const Gauges> ranks) {
  Gauges server;
  for (const Gauges& rank : ranks) {
    server.start_time = rank.start_time;
    server.prompt_tokens += rank.prompt_tokens;
    server.is_asleep = server.is_asleep || rank.is_asleep;
    server.has_dropped_cache = server.has_dropped_cache || rank.has_dropped_cache;
  }
  return server;
}

}  // namespace reckon::fleet
