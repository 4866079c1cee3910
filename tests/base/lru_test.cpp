#include "base/lru.h"

#include "support.h"

namespace reckon {
namespace {

using Cache = TenantLru<int>;

size_t count_kept(Cache& cache, TenantId tenant, uint64_t salt, uint64_t entries) {
  size_t kept = 0;
  for (uint64_t i = 0; i < entries; ++i) kept += cache.find({tenant, i, salt}).has_value() ? 1 : 0;
  return kept;
}

TEST(TenantLru, KeepsSaltsApart) {
  Cache cache(9);
  cache.put(cache.key(SaltedTenant(TenantId{1}, 1), "a"), 1);
  EXPECT_EQ(cache.find(cache.key(SaltedTenant(TenantId{1}, 1), "a")), 1);
  EXPECT_EQ(cache.find(cache.key(SaltedTenant(TenantId{1}, 2), "a")), std::nullopt);
}

TEST(TenantLru, AFloodEvictsNoOtherTenantOrUser) {
  Cache cache(1000);
  for (uint64_t i = 0; i < 100; ++i) {
    cache.put({TenantId{1}, i, 1}, 0);
    cache.put({TenantId{2}, i, 1}, 0);
  }
  for (uint64_t i = 0; i < 10'000; ++i) cache.put({TenantId{2}, i, 2}, 0);
  EXPECT_EQ(count_kept(cache, TenantId{2}, 1, 100), 100);
  EXPECT_EQ(count_kept(cache, TenantId{2}, 2, 10'000), 800);
  for (uint64_t salt = 3; salt < 10'000; ++salt) cache.put({TenantId{2}, 0, salt}, 0);
  cache.put({TenantId{3}, 0}, 0, 990);
  EXPECT_EQ(count_kept(cache, TenantId{1}, 1, 100), 100);
}

TEST(TenantLru, IdleSaltsMakeRoomForABusyOne) {
  Cache cache(1000);
  for (uint64_t salt = 1; salt <= 1000; ++salt) cache.put({TenantId{1}, 0, salt}, 0);
  for (uint64_t i = 0; i < 400; ++i) cache.put({TenantId{1}, i, 0}, 0);
  EXPECT_EQ(count_kept(cache, TenantId{1}, 0, 400), 400);
}

TEST(TenantLru, StaysWithinItsCapacityAndForgetsWholeTenants) {
  TenantLru<std::pair<TenantId, size_t>> cache(300);
  Random random(1);
  for (int round = 0; round < 5000; ++round) {
    const auto tenant = static_cast<TenantId>(random.below(6));
    const size_t weight = random.below(40);
    cache.find({tenant, random.below(8), random.below(3)});
    cache.put({tenant, random.below(8), random.below(3)}, {tenant, weight}, weight);
    const bool forgets = random.below(50) == 0;
    if (forgets) cache.forget(tenant);
    size_t total = 0;
    cache.for_each([&](const auto& value) {
      total += value.second;
      EXPECT_FALSE(forgets && value.first == tenant);
    });
    ASSERT_LE(total, 300);
  }
}

}  // namespace
}  // namespace reckon
