// Parts that cannot be measured from outside: a pick, the screen, the search for a similar question, and the
// simulated replicas' cache.
#include "schedule/scheduler.h"

#include <algorithm>
#include <cstdio>
#include <deque>

#include "base/text_file.h"
#include "cache/neighbours.h"
#include "classify/scan.h"
#include "sim/block_cache.h"
#include "sim/trace.h"

namespace reckon {
namespace {

constexpr uint32_t kReplicas = 64;
constexpr uint32_t kBlockTokens = 256;
constexpr size_t kBlocks = 1'000'000;

double microseconds_since(Instant start) { return 1e6 * seconds(Clock::now() - start); }

// Conversations of about 20,000 tokens under one system prompt, with 16 requests in flight on each replica.
void time_picks() {
  std::vector<ReplicaId> ids(kReplicas);
  for (uint32_t i = 0; i < kReplicas; ++i) ids[i] = ReplicaId{i};
  schedule::Scheduler scheduler;
  Instant now = Clock::now();
  scheduler.configure({.hold = 1ns, .cache_tokens = kBlocks * kBlockTokens / kReplicas + 100'000}, {},
                      {ids.begin(), ids.end()}, now);
  Random random(1);
  std::deque<schedule::Ticket> open;
  std::vector<double> times;
  for (size_t step = 0; step < 120'000; ++step) {
    schedule::Demand demand{.candidates = ids, .is_later_turn = true, .streams = true};
    const uint64_t conversation = 1 + random.below(20'000);
    for (uint32_t i = 0, length = 40 + static_cast<uint32_t>(random.below(80)); i < length; ++i) {
      demand.blocks.push_back({Random::mix((i < 8 ? 0 : conversation) * 1000 + i + 1), (i + 1) * kBlockTokens});
    }
    demand.prompt_tokens = demand.blocks.back().end;
    const Instant start = Clock::now();
    open.push_back(scheduler.submit(std::move(demand), now += 8ms).ticket);
    if (step >= 100'000) times.push_back(microseconds_since(start));
    scheduler.first_token(open.back(), now);
    if (open.size() <= size_t{16} * kReplicas) continue;
    scheduler.finish(open.front(), schedule::Verdict::kServed, now, {.output = 300});
    open.pop_front();
  }
  size_t blocks = 0;
  size_t bytes = 0;
  for (const auto& [id, replica] : scheduler.replicas()) {
    blocks += replica.ranks()[0]->index().tokens() / kBlockTokens;
    bytes += replica.ranks()[0]->index().bytes();
  }
  std::ranges::sort(times);
  std::printf("pick and insert: median %.1f us, p99 %.1f us; %zu blocks at %.1f bytes each\n", times[times.size() / 2],
              times[times.size() * 99 / 100], blocks, static_cast<double>(bytes) / static_cast<double>(blocks));
}

void time_screen(const std::string& path) {
  const std::string text = read_text_file(path, kGiB);
  classify::Classifier classifier({.use_encoder = false}, {});
  const auto context = std::make_shared<classify::ScanContext>(config::PiiPatterns());
  double best = INFINITY;
  for (int round = 0; round < 5; ++round) {
    const Instant start = Clock::now();
    for (size_t at = 0; at < text.size(); at += 32 * kKiB) {
      classify::Scan(classifier, context, {}).add(std::nullopt, [&] { return text.substr(at, 32 * kKiB); });
    }
    best = std::min(best, microseconds_since(start));
  }
  std::printf("screen: %.0f MB/s on %zu bytes\n", static_cast<double>(text.size()) / best, text.size());
}

// One partition, as at a help desk: any two of its questions have a cosine of about 0.5.
void time_neighbours() {
  Random random(1);
  const auto around = [&](std::vector<float> values, float spread) {
    for (float& value : values) value += spread * (random.unit() - random.unit());
    return values;
  };
  const std::vector<float> topic = around(std::vector<float>(384), 1);
  cache::Neighbours neighbours;
  std::vector<std::vector<int8_t>> queries;
  for (size_t i = 0; i < 100'000; ++i) {
    const std::vector<float> question = around(topic, 1);
    const auto entry = std::make_shared<cache::Entry>();
    entry->embedding = cache::quantized(question);
    neighbours.add(entry);
    if (i % 100 == 0) queries.push_back(cache::quantized(around(question, 0.7F)));
  }
  std::vector<double> times;
  size_t found = 0;
  for (const std::vector<int8_t>& query : queries) {
    const Instant start = Clock::now();
    found += neighbours.nearest(query, 16).empty() ? 0 : 1;
    times.push_back(microseconds_since(start));
  }
  std::ranges::sort(times);
  std::printf("nearest of 100,000: median %.0f us, p99 %.0f us; %zu of %zu found at a cosine of 0.9\n",
              times[times.size() / 2], times[times.size() * 99 / 100], found, queries.size());
}

// Without timing, so that any other model of an LRU cache must give the same figures.
void replay_cache(const std::string& path) {
  const sim::Trace trace = sim::read_trace(path);
  if (trace.is_closed_loop()) return;
  for (const auto& [count, size] : {std::pair<size_t, size_t>{1, 1000}, {1, 16'000}, {8, 2000}}) {
    std::vector<sim::BlockCache> caches(count, sim::BlockCache(size));
    size_t turn = 0;
    double hits = 0;
    double tokens = 0;
    for (const sim::TracedRequest& request : trace.arrivals) {
      sim::BlockCache& cache = caches[turn++ % count];
      const std::vector<Block> blocks = sim::blocks_of(request, trace.block_tokens, 0);
      hits += static_cast<double>(std::min<size_t>(cache.match(blocks) * trace.block_tokens, request.prompt));
      tokens += request.prompt;
      if (cache.acquire(blocks, 0)) cache.release(blocks, 0);
    }
    std::printf("%s, round robin on %zu x %zu blocks: %.2f%% hits\n", path.c_str(), count, size, 100 * hits / tokens);
  }
}

}  // namespace
}  // namespace reckon

int main(int argc, char** argv) try {
  const std::string_view part = argc > 1 ? argv[1] : "";
  if (part == "pick") {
    reckon::time_picks();
  } else if (part == "neighbours") {
    reckon::time_neighbours();
  } else if (part == "screen" && argc == 3) {
    reckon::time_screen(argv[2]);
  } else if (part == "cache" && argc == 3) {
    reckon::replay_cache(argv[2]);
  } else {
    throw std::invalid_argument("usage: bench_inner pick | neighbours | screen TEXT_FILE | cache TRACE");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
