#include <gtest/gtest.h>

#include <map>

#include "base/hash.h"
#include "base/text.h"
#include "cache/checks.h"
#include "cache/store.h"
#include "cache/wording.h"

namespace reckon::cache {
namespace {

TEST(Wording, ARewordingHasTheSameTerms) {
  const std::pair<const char*, const char*> pairs[] = {
      {"How do I reset my password?", "how can i reset the password"},
      {"Why doesn't my printer work?", "Why won’t the printer work?"},
      {"What's the capital of France?", "Please tell me the capital city of France."},
      {"What is 2+2?", "what is 2 + 2"},
      {"Explain `git rebase -i`.", "Can you explain `git rebase -i` to me?"}};
  for (const auto& [a, b] : pairs) EXPECT_TRUE(has_same_terms(a, b) && has_same_terms(b, a)) << a;
}

TEST(Wording, ALookAlikeHasOthers) {
  const std::pair<const char*, const char*> pairs[] = {
      {"What is 3.5 times 4?", "What is 35 times 4?"},
      {"What is 7 - 2?", "What is 2 - 7?"},
      {"What is -7 squared?", "What is 7 squared?"},
      {"What is 5!", "What is 5?"},
      {"Work out (a+b)*c", "Work out a+(b*c)"},
      {"Is x-y positive?", "Is x y positive?"},
      {"Give me three ideas", "Give me four ideas"},
      {"What is the capital of Austria?", "What is the capital of Australia?"},
      {"Is vitamin A toxic?", "Is vitamin D toxic?"},
      {"Explain C++ templates", "Explain C# templates"},
      {"Spell \"Polish\" backwards", "Spell \"polish\" backwards"},
      {"Count the letters in 'cats'", "Count the letters in 'cat'"},
      {"What does os.path.join do?", "What does os.path.split do?"},
      {"Fix this:\nif a:\n  b\n  c", "Fix this:\nif a:\n  b\nc"},
      {"Can I swim here?", "Can’t I swim here?"},
      {"Should I eat before running?", "Should I eat after running?"},
      {"Enabling the firewall", "Disabling the firewall"},
      {"Does the dog chase the cat?", "Does the cat chase the dog?"},
      {"Did the firm sue the bank?", "Was the firm sued by the bank?"},
      {"What does 😀 mean?", "What does 😡 mean?"},
      {"What is \xFF here?", "What is \xFF there?"}};
  for (const auto& [a, b] : pairs) EXPECT_FALSE(has_same_terms(a, b) || has_same_terms(b, a)) << a;
}

std::vector<int8_t> random_embedding(Random& random, std::span<const int8_t> near = {}) {
  std::vector<float> values(384);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = (random.unit() - random.unit()) * 60 + (near.empty() ? 0 : static_cast<float>(near[i]));
  return quantized(values);
}

TEST(Neighbours, FindsTheNearestAmongManyAndNotOneThatIsRemoved) {
  Random random(1);
  Neighbours neighbours;
  std::vector<EntryPtr> entries;
  for (int i = 0; i < 1000; ++i)
    neighbours.add(entries.emplace_back(
        std::make_shared<Entry>(Entry{.id = "", .stored = {}, .reply = "", .embedding = random_embedding(random)})));
  for (size_t i = 0; i < entries.size(); i += 20) neighbours.remove(*entries[i]);
  for (size_t i = 0; i < entries.size(); i += 10) {
    const auto found = neighbours.nearest(random_embedding(random, entries[i]->embedding), 4);
    ASSERT_EQ(found.size(), i % 20 == 0 ? 0U : 1U);
    if (!found.empty()) {
      EXPECT_EQ(found[0].entry, entries[i]);
      EXPECT_NEAR(found[0].cosine, 0.92, 0.04);
    }
  }
}

EntryPtr entry_of(uint32_t tenant, uint64_t number, size_t bytes, WallTime stored = {}) {
  return std::make_shared<Entry>(Entry{concat(tenant, ' ', number),
                                       TenantId{tenant},
                                       stored,
                                       std::string(bytes, 'x'),
                                       concat(tenant, ' ', number % 3),
                                       "",
                                       {1}});
}

TEST(CacheStore, KeepsToItsLimitsAndCountsWhatItHolds) {
  Store store;
  store.configure({.mode = config::CacheMode::kSimilar, .ttl = 100s, .size = 20'000, .tenant_size = 9000});
  Random random(2);
  for (int step = 0; step < 3000; ++step) {
    const WallTime now(step * 1s);
    const EntryPtr entry = entry_of(static_cast<uint32_t>(random.below(4)), random.below(20), random.below(2000), now);
    const size_t kind = random.below(40);
    if (kind == 0) store.forget(entry->tenant);
    if (kind == 1) store.expire(now);
    if (kind == 2) store.remove(entry->id);
    if (kind > 2) store.put(entry);
    if (kind != 1) {
      ASSERT_EQ(store.find(entry->id), kind > 2 ? entry : nullptr);
    }

    size_t total = 0;
    for (uint32_t tenant = 0; tenant < 4; ++tenant) {
      size_t bytes = 0;
      std::map<std::string, size_t> in_partition;
      for (uint64_t number = 0; number < 20; ++number) {
        const EntryPtr held = store.find(concat(tenant, ' ', number));
        in_partition[concat(tenant, ' ', number % 3)] += held ? 1 : 0;
        bytes += held ? held->bytes() : 0;
        ASSERT_FALSE(held && kind == 1 && now - held->stored >= 100s);
      }
      for (const auto& [partition, count] : in_partition) {
        const auto neighbours = store.neighbours(partition);
        ASSERT_EQ(neighbours ? neighbours->nearest(entry->embedding, 20).size() : 0, count);
      }
      ASSERT_EQ(store.holding(TenantId{tenant}).bytes, bytes);
      ASSERT_LE(bytes, 9000U);
      total += bytes;
    }
    ASSERT_LE(total, 20'000U);
  }
}

TEST(CacheStore, AFloodLeavesAQuietTenantsEntries) {
  Store store;
  store.configure({.mode = config::CacheMode::kExact, .size = 20'000, .tenant_size = 20'000});
  store.put(entry_of(1, 0, 1000));
  for (uint64_t number = 0; number < 100; ++number) store.put(entry_of(2, number, 1000));
  EXPECT_TRUE(store.find("1 0") && store.find("2 99") && !store.find("2 0"));
  store.configure({});
  EXPECT_EQ(store.holding(TenantId{1}).entries, 0U);
}

TEST(CacheEntry, OpensInItsFirstSharedFormat) {
  constexpr std::string_view kVersion1 =
      R"({"version":1,"id":"a1","tenant":7,"stored_ms":1798761600000,"reply":"{\"id\":\"é\"}","partition":"b2",)"
      R"("question":"Why?","embedding":[-127,0,5]})";
  const EntryPtr entry = read_entry(kVersion1);
  ASSERT_TRUE(entry);
  EXPECT_EQ(entry->reply, R"({"id":"é"})");
  EXPECT_EQ(write_entry(*entry), kVersion1);
  for (const char* other : {R"({"version":2,"reply":"{}"})", R"({"version":1,"reply":"["})", ""})
    EXPECT_FALSE(read_entry(other)) << other;
}

// A tenth of the candidates below a score of 0.85 are wrong, and none above.
TEST(CacheChecks, RaiseTheThresholdUntilTheBoundHoldsAndLowerItAgain) {
  const config::Cache settings;
  Checks checks;
  Random random(3);
  size_t served = 0;
  size_t wrong = 0;
  const auto play = [&](int candidates, float wrong_below) {
    served = wrong = 0;
    for (int i = 0; i < candidates; ++i) {
      const float score = 0.75F + 0.25F * random.unit();
      const bool is_wrong = score < wrong_below && random.unit() < 0.1F;
      const Checks::Verdict verdict = checks.verdict(TenantId{1}, settings);
      if (random.unit() < verdict.rate) checks.add(TenantId{1}, score, is_wrong);
      served += score >= verdict.threshold ? 1 : 0;
      wrong += score >= verdict.threshold && is_wrong ? 1 : 0;
    }
  };
  play(20'000, 0.85F);
  EXPECT_GT(served, 9000U);
  EXPECT_LE(static_cast<double>(wrong), 0.01 * static_cast<double>(served));
  EXPECT_EQ(checks.verdict(TenantId{2}, settings).threshold, settings.threshold);
  play(25'000, 0);
  EXPECT_EQ(checks.verdict(TenantId{1}, settings).threshold, settings.threshold);
}

}  // namespace
}  // namespace reckon::cache
