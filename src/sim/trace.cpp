#include "sim/trace.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "json/lines.h"

namespace reckon::sim {
namespace {

constexpr double kLongestPrompt = 1e8;
constexpr double kLatestTimestamp = 1e13;
constexpr uint32_t kLongestSessionPrompt = 131'072;
constexpr double kLongestPause = 300;
constexpr size_t kSessionBlockTokens = 256;

double number(const json::Row& row, std::string_view name, double least) {
  const std::optional<double> value = row[name].number();
  if (!value || !(*value >= least) || *value > (name == "timestamp" ? kLatestTimestamp : kLongestPrompt)) {
    row.reject(concat("it has no usable \"", name, "\""),
               R"(write rows like {"timestamp": 0, "input_length": 600, "output_length": 50, "hash_ids": [0, 1]})");
  }
  return *value;
}

TracedRequest read_arrival(const json::Row& row, size_t block_tokens) {
  TracedRequest request{number(row, "timestamp", 0) / 1000, static_cast<uint32_t>(number(row, "input_length", 1)),
                        std::max(1U, static_cast<uint32_t>(number(row, "output_length", 0)))};
  for (const json::Value id : row["hash_ids"].items()) {
    if (request.ids.size() * block_tokens < request.prompt)
      request.ids.push_back(static_cast<uint32_t>(hash64(id.raw())));
  }
  return request;
}

// Sub-agents and the longest prompts are left out, and the blocks are joined into larger ones.
std::vector<TracedRequest> read_session(const json::Row& row) {
  const size_t joined = std::max<size_t>(1, kSessionBlockTokens / static_cast<size_t>(number(row, "block_size", 1)));
  std::vector<TracedRequest> session;
  for (const json::Value turn : row["requests"].items()) {
    const auto read = [&](std::string_view name, double most) {
      const std::optional<double> value = turn[name].number();
      if (turn[name].is_set() && (!value || !std::isfinite(*value)))
        row.reject(concat("a request's \"", name, "\" is ", quote(turn[name].raw())), "write a number");
      return std::clamp(value.value_or(0), 0.0, most);
    };
    const auto prompt = static_cast<uint32_t>(read("in", kLongestPrompt));
    if (prompt < 1 || prompt > kLongestSessionPrompt) continue;
    TracedRequest request{read("think_time", kLongestPause), prompt,
                          std::max(1U, static_cast<uint32_t>(read("out", kLongestSessionPrompt)))};
    size_t seen = 0;
    for (const json::Value run : turn["hash_runs"].items()) {
      const int64_t first = run.at(0).integer().value_or(0);
      const int64_t count = run.at(1).integer().value_or(0);
      for (int64_t i = 0; i < count && (request.ids.size() + 1) * kSessionBlockTokens <= request.prompt; ++i) {
        if (++seen % joined == 0) request.ids.push_back(static_cast<uint32_t>(first + i));
      }
    }
    session.push_back(std::move(request));
  }
  return session;
}

}  // namespace

Trace read_trace(const std::string& path) {
  Trace trace;
  std::set<double> times;
  json::for_each_row(path, [&](const json::Row& row) {
    if (!row["requests"].exists()) {
      times.insert(trace.arrivals.emplace_back(read_arrival(row, trace.block_tokens)).time);
    } else if (std::vector<TracedRequest> session = read_session(row); !session.empty()) {
      trace.sessions.push_back(std::move(session));
    }
  });
  if (trace.is_closed_loop()) trace.block_tokens = kSessionBlockTokens;
  if (trace.sessions.empty() == trace.arrivals.empty()) {
    fail(Fault::kBadInput, "cannot simulate " + path,
         trace.sessions.empty() ? "it has no requests" : "it has both arrivals and sessions",
         "docs/scheduling.md gives the two formats");
  }
  std::ranges::stable_sort(trace.arrivals, {}, &TracedRequest::time);
  trace.has_coarse_clock = times.size() * 2 < trace.arrivals.size();
  return trace;
}

std::vector<Block> blocks_of(const TracedRequest& request, size_t block_tokens, uint64_t scope, size_t shared,
                             uint64_t shared_scope) {
  std::vector<Block> blocks;
  blocks.reserve(request.ids.size());
  uint64_t hash = 0;
  for (const uint32_t id : request.ids) {
    hash = Random::mix(hash + (blocks.size() < shared ? Random::mix(shared_scope + 1) : Random::mix(scope) + id));
    blocks.push_back({hash, std::min(request.prompt, static_cast<uint32_t>((blocks.size() + 1) * block_tokens))});
  }
  return blocks;
}

}  // namespace reckon::sim
