#pragma once

#include <cstdint>

namespace reckon {

// Part of every key in every table, so that nothing remembered for one tenant is visible to another.
enum class TenantId : uint32_t { kAnonymous = 0 };

// Names one replica for as long as the process lives, across reloads.
enum class ReplicaId : uint32_t {};

}  // namespace reckon
