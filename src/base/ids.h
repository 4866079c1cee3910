#pragma once

#include <compare>
#include <cstdint>

namespace reckon {

// Part of every key in every table, so that nothing remembered for one tenant is visible to another.
enum class TenantId : uint32_t { kAnonymous = 0 };

// Whose a remembered prompt is. Two requests may share what is remembered only if they have the same cache salt.
struct SaltedTenant {
  SaltedTenant() = default;
  explicit SaltedTenant(TenantId id, uint64_t salt_hash = 0) : tenant(id), salt(salt_hash) {}

  TenantId tenant = TenantId::kAnonymous;
  uint64_t salt = 0;  // A hash of the cache salt.
};

// Names one replica for as long as the process lives, across reloads.
enum class ReplicaId : uint32_t {};

// One data-parallel rank of a replica. A replica without data parallelism has only rank 0.
struct RankId {
  ReplicaId replica{};
  uint32_t number = 0;

  auto operator<=>(const RankId&) const = default;
};

}  // namespace reckon
