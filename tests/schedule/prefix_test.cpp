#include "api/prefix.h"

#include "fleet/gauges.h"
#include "fleet/kv_mirror.h"
#include "schedule/scheduler.h"
#include "sim/block_cache.h"
#include "sim/simulation.h"
#include "support.h"

namespace reckon::schedule {
namespace {

std::vector<Block> prompt(uint64_t family, uint64_t own, uint32_t length) {
  std::vector<Block> blocks;
  blocks.reserve(length);
  for (uint32_t i = 0; i < length; ++i)
    blocks.push_back({Random::mix((i < 3 ? family : own * 100 + family) * 1000 + i + 1), (i + 1) * 256});
  return blocks;
}

TEST(PrefixIndex, AgreesWithAnLruCache) {
  Random random(3);
  PrefixIndex index(size_t{200} * 256);
  sim::BlockCache cache(200);
  size_t hits = 0;
  for (int step = 0; step < 5000; ++step) {
    const std::vector<Block> blocks =
        prompt(random.below(5), 1 + random.below(8), 1 + static_cast<uint32_t>(random.below(30)));
    ASSERT_EQ(index.match(blocks, random.below(40)).blocks, cache.match(blocks)) << step;
    hits += cache.match(blocks);
    index.insert(blocks, {}, 0);
    cache.acquire(blocks, 0);
    cache.release(blocks, 0);
  }
  EXPECT_GT(hits, 15'000);
}

TEST(Prefix, HashesOnlyWhatDecidesReuse) {
  const auto blocks = [](const std::string& body, uint64_t seed = 0) {
    std::vector<uint64_t> hashes;
    for (const Block& block :
         api::read_prefix(*api::match_route("POST", "/v1/messages")->route, json::Document::parse(body)->root(), seed)
             .blocks)
      hashes.push_back(block.hash);
    return hashes;
  };
  const std::string plain = R"({"system":"s","messages":[{"role":"user","content":"a"}]})";
  EXPECT_EQ(
      blocks(plain),
      blocks(
          R"({"top_k":1,"messages":[{"content":[{"type":"text","text":"a","cache_control":{}}],"role":"user"}],"system":"s"})"));
  EXPECT_NE(blocks(plain)[0], blocks(plain, 1)[0]);
  EXPECT_NE(blocks(plain)[0], blocks(R"({"tools":[1],"system":"s"})")[0]);
  EXPECT_NE(blocks(R"({"messages":[{"content":[{"type":"image","source":1}]}]})"),
            blocks(R"({"messages":[{"content":[{"type":"image","source":2}]}]})"));
}

TEST(PrefixHash, MovesOnlyTheShareOfAReplicaThatLeaves) {
  const auto homes = [](uint32_t count) {
    std::vector<ReplicaId> ids(count);
    for (uint32_t i = 0; i < count; ++i) ids[i] = ReplicaId{i};
    Scheduler scheduler;
    scheduler.configure({.policy = config::Policy::kPrefixHash}, {}, {ids.begin(), ids.end()}, {});
    std::vector<ReplicaId> found(1000);
    for (uint64_t key = 0; key < found.size(); ++key)
      found[key] = scheduler.submit({.candidates = ids, .head = key, .is_dry_run = true}, {}).replica;
    for (int i = 0; i < 100; ++i) scheduler.submit({.candidates = ids, .head = 7}, {});
    for (const auto& [id, replica] : scheduler.replicas()) EXPECT_LE(replica.in_flight(), 125 / count + 1);
    return found;
  };
  const std::vector<ReplicaId> five = homes(5);
  const std::vector<ReplicaId> four = homes(4);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(five, ReplicaId{4})), 200, 40);
  for (size_t key = 0; key < five.size(); ++key) EXPECT_TRUE(five[key] == four[key] || five[key] == ReplicaId{4});
}

TEST(Warming, GivesANewReplicaItsShareGradually) {
  Scheduler scheduler;
  const Instant start = Instant() + 1h;
  const std::vector ids{ReplicaId{0}, ReplicaId{1}};
  scheduler.configure({}, {}, {ids[0]}, start);
  scheduler.submit({.candidates = ids}, start);
  scheduler.configure({}, {}, {ids[0], ids[1]}, start);
  const auto share_after = [&](Duration time) {
    for (int i = 0; i < 50; ++i) scheduler.submit({.candidates = ids}, start + time);
    return scheduler.replicas().at(ids[1]).ranks()[0]->load() / scheduler.replicas().at(ids[0]).ranks()[0]->load();
  };
  EXPECT_LT(share_after(3s), 0.15);
  EXPECT_GT(share_after(31s), 0.9);
}

TEST(Timing, LearnsASlowReplica) {
  Timing timing;
  for (int i = 0; i < 200; ++i) {
    const double fresh = 500 + 97 * (i % 40);
    timing.learn_prefill(fresh, 0, 0.02 + 1e-4 * fresh);
    timing.learn_step(i % 9, 2e4 * (i % 7), 0.03 + 1e-7 * 2e4 * (i % 7));
  }
  EXPECT_NEAR(timing.prefill(3000, 0), 0.32, 0.03);
  EXPECT_NEAR(timing.step(4, 1e5), 0.04, 0.004);
}

TEST(KvEvents, AreReadInEachReleasesShape) {
  const std::string_view batches[] = {
      "93cb3ff80000000000009396ab426c6f636b53746f72656492fe07c094010203cd012c02c092ac426c6f636b52656d6f766564910791b041"
      "6c6c426c6f636b73436c656172656400",
      "92009384a474797065ab426c6f636b53746f726564ac626c6f636b5f68617368657392cffffffffffffffffe07a9746f6b656e5f69647394"
      "010203cd012caa626c6f636b5f73697a6502"
      "82a474797065ac426c6f636b52656d6f766564ac626c6f636b5f686173686573910781a474797065b0416c6c426c6f636b73436c65617265"
      "64"};
  for (const std::string_view digits : batches) {
    std::string bytes;
    for (size_t at = 0; at < digits.size(); at += 2)
      bytes += static_cast<char>(std::stoi(std::string(digits.substr(at, 2)), nullptr, 16));
    const std::vector<fleet::KvEvent> events = fleet::parse_kv_batch(bytes).value();
    ASSERT_EQ(events.size(), 3);
    EXPECT_THAT(events[0].hashes, testing::ElementsAre(UINT64_MAX - 1, 7));
    fleet::KvMirror mirror;
    EXPECT_TRUE(mirror.apply(events[0]));
    mirror.watch(5, "", "", events[0].tokens);
    mirror.watch(6, "", "another salt", events[0].tokens);
    EXPECT_TRUE(mirror.take_losses().empty());
    mirror.apply(events[1]);
    EXPECT_EQ(mirror.take_losses().at(0).kept_share, 0.5);
    for (size_t size = 0; size < bytes.size(); ++size) EXPECT_FALSE(fleet::parse_kv_batch(bytes.substr(0, size)));
  }
}

TEST(Gauges, MatchNamesExactly) {
  const Gauges gauges =
      fleet::parse_gauges(
          "vllm:num_requests_waiting{e=\"0\"} 2.0\nvllm:num_requests_waiting_by_reason{} "
          "9\nvllm:num_requests_waiting{e=\"1\"} 1\n"
          "vllm:kv_cache_usage_perc "
          "NaN\nvllm:cache_config_info{hash_block_size=\"None\",block_size=\"32\",num_gpu_blocks=\"10\"} 1.0\n")
          .at(0);
  EXPECT_EQ(std::tuple(gauges.waiting, gauges.occupancy, gauges.cache_tokens), std::tuple(3, 0, 320));
  EXPECT_TRUE(fleet::parse_gauges("<html>").empty());
}

TEST(Gauges, AreKeptApartByRank) {
  using testing::ElementsAre;
  const auto node = fleet::parse_gauges(
      "vllm:num_requests_running{engine=\"10\"} 7\nvllm:num_requests_running{engine=\"9\"} 2\n"
      "vllm:lora_requests_info{running_lora_adapters=\"a\"} 5\n");
  EXPECT_THAT(fleet::labels_of(node), ElementsAre(9, 10));
  EXPECT_EQ(std::tuple(node[0].running, node[1].running, node[1].adapters.size()), std::tuple(2, 7, 1));
  EXPECT_THAT(fleet::labels_of(fleet::parse_gauges("sglang:num_running_reqs{dp_rank=\"2\"} 1\n")),
              ElementsAre(0, 1, 2));
  std::string endless;
  for (int i = 0; i < 1000; ++i) append(endless, "vllm:num_requests_running{engine=\"", i, "\"} 1\n");
  EXPECT_EQ(fleet::parse_gauges(endless).size(), 256);
}

sim::Trace conversations() {
  Random random(4);
  sim::Trace trace;
  std::vector<std::vector<uint32_t>> open(40);
  for (uint32_t i = 0, next = 0; i < 1500; ++i) {
    std::vector<uint32_t>& ids = open[random.below(open.size())];
    if (ids.size() > 60) ids.clear();
    for (size_t more = 1 + random.below(12); more > 0; --more) ids.push_back(++next);
    trace.arrivals.push_back({i + static_cast<double>(random.unit()), static_cast<uint32_t>(ids.size()) * 512,
                              1 + static_cast<uint32_t>(random.below(200)), ids});
  }
  return trace;
}

// The simulation itself fails if a request is lost, leaked or sent to a replica that is gone.
TEST(Simulation, CrashesAndChurnCostHitsButNoRequests) {
  const sim::Trace trace = conversations();
  for (const char* policy : {"auto", "session", "prefix-hash"}) {
    for (uint64_t seed = 0; seed < 4; ++seed) {
      const sim::Report report = sim::simulate(trace, {.policy = policy, .load = 8, .seed = seed, .has_faults = true});
      EXPECT_EQ(report.refused, 0);
      EXPECT_GT(report.requests, 1300);
      EXPECT_LE(report.longest_hold, 2);
    }
  }
  const sim::Report calm = sim::simulate(trace, {.load = 8});
  EXPECT_GT(calm.hit_rate, sim::simulate(trace, {.load = 8, .has_faults = true}).hit_rate);
  EXPECT_NEAR(calm.predicted_hit_rate, calm.hit_rate, 0.02);
  EXPECT_EQ(sim::simulate(trace, {.load = 0.3}).longest_hold, 0);
}

TEST(Simulation, AFloodLeavesAQuietTenantAlone) {
  const sim::Trace trace = conversations();
  const sim::Report alone = sim::simulate(trace, {.load = 2, .seconds = 120});
  const sim::Report flooded = sim::simulate(trace, {.load = 2, .seconds = 120, .flood = 500});
  EXPECT_EQ(flooded.refused, 0);
  EXPECT_LT(flooded.ttft_p95, 1.5 * alone.ttft_p95);
}

}  // namespace
}  // namespace reckon::schedule
