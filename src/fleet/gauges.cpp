#include "fleet/gauges.h"

#include <cmath>

#include "base/hash.h"
#include "base/text.h"

namespace reckon::fleet {
namespace {

constexpr double kLargestCount = 1e9;
constexpr size_t kMostAdapters = 64;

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

}  // namespace

std::optional<Gauges> parse_gauges(std::string_view text) {
  Gauges gauges;
  bool is_known = false;
  double newest_adapters = -1;
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view name = line.substr(0, line.find_first_of("{ "));
    if (line.starts_with('#') || name.ends_with("_bucket") || name.size() == line.size()) continue;
    const std::string_view after = trim(line.substr(line[name.size()] == '{' ? line.rfind('}') + 1 : name.size()));
    const double value = number(after.substr(0, after.find(' ')));
    // With priority scheduling, SGLang gives a total under an empty priority, and then its parts.
    if (name.starts_with("sglang:") && !label(line, "priority").empty()) continue;
    if (name == "process_start_time_seconds") gauges.start_time = value;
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
      continue;
    }
    is_known = true;
  }
  return is_known ? std::optional(gauges) : std::nullopt;
}

}  // namespace reckon::fleet
