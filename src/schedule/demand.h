// What the Scheduler is asked and told, and what it answers.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/block.h"
#include "base/clock.h"
#include "base/ids.h"
#include "config/scheduling.h"

namespace reckon::schedule {

// A tenant's requests of one priority. They have their own place in the queue, and their own share of the fleet.
enum class ShareId : uint64_t {};
constexpr ShareId share_of(TenantId tenant, config::Priority priority) {
  return ShareId{static_cast<uint64_t>(tenant) << 8 | static_cast<uint64_t>(priority)};
}
constexpr TenantId tenant_of(ShareId share) { return static_cast<TenantId>(static_cast<uint64_t>(share) >> 8); }
constexpr config::Priority priority_of(ShareId share) {
  return static_cast<config::Priority>(static_cast<uint64_t>(share) & 0xFF);
}

struct Demand {
  TenantId tenant = TenantId::kAnonymous;
  double weight = 1;  // The tenant's, against others'.
  config::Priority priority = config::Priority::kNormal;
  uint64_t model = 0;  // A hash of its name.
  std::vector<ReplicaId> candidates;
  std::optional<uint32_t> rank;  // Only this rank of each may take it.
  // Other replicas that could read its prompt for the one that decodes. With `must_split`, one of them will.
  std::vector<ReplicaId> prefill_candidates;
  bool must_split = false;
  bool is_prefill = false;         // It is that reading. The replica that decodes waits for it, so it does not queue.
  std::vector<ReplicaId> avoided;  // Candidates that serve only if the others cannot.
  bool needs_its_replica = false;  // It is about a stored response, which a drained replica still serves.
  size_t prompt_tokens = 0;
  std::vector<Block> blocks;
  uint64_t opening = 0;  // These three are hashes, or 0. The first two are as api::Prefix has them.
  uint64_t head = 0;
  uint64_t session = 0;
  uint64_t adapter = 0;
  bool is_later_turn = false;
  bool streams = false;
  bool thinks = false;
  size_t output_limit = SIZE_MAX;
  std::optional<config::Policy> policy;  // In place of the configured one.
  // With no healthy candidate, try one that is down: it may be back, and the only other answer is an error.
  bool last_resort = false;
  bool is_dry_run = false;    // It is told where it would go, and nothing is counted.
  bool is_under_way = false;  // Its one candidate already has it.
  // No client waits for it. It takes only spare capacity, never queues, and is not held against its tenant's share.
  bool is_background = false;

  [[nodiscard]] ShareId share() const { return share_of(tenant, priority); }
  // Tells apart the sets of replicas that requests wait for.
  [[nodiscard]] uint64_t lane() const {
    return candidates.empty()
               ? 0
               : static_cast<uint64_t>(candidates.front()) << 32 | static_cast<uint64_t>(candidates.back());
  }
};

enum class Ticket : uint64_t {};

// Why that replica.
enum class Reason : uint8_t { kLoad, kCache, kSession, kHash, kTurn };
constexpr std::string_view kReasonNames[] = {"load", "cache", "session", "hash", "turn"};

struct Placement {
  enum class State : uint8_t { kQueued, kPlaced, kNoReplica, kQueueFull, kWaitedTooLong };

  Ticket ticket{};
  State state = State::kQueued;
  ReplicaId replica{};
  Reason reason = Reason::kLoad;
  size_t cached_tokens = 0;  // Predicted, as is the next.
  size_t prompt_tokens = 0;
  uint32_t entry = 0;  // Names this prompt in the replica's index.
  Duration held{};
  uint32_t rank = 0;
  uint32_t ranks = 1;   // Of that replica.
  bool splits = false;  // Another replica is to read the prompt.
};

// What the end of a request says about its replica. A 4xx is the client's doing, so the replica served it.
enum class Verdict : uint8_t { kServed, kFailed, kUnreachable };

// As the replica reported them.
struct Counts {
  std::optional<int64_t> input;
  std::optional<int64_t> output;
  std::optional<int64_t> cached;
};

}  // namespace reckon::schedule
