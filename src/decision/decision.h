// The plain record of one request: what was decided, why, and how it went. It holds none of the client's text.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/ids.h"

namespace reckon {

// Who read the subject. The last three are the screen standing in for the encoder.
enum class ReadBy : uint8_t { kNobody, kScreen, kEncoder, kEncoderLate, kEncoderBusy, kEncoderUnavailable };

// Why the request thinks or does not.
enum class Why : uint8_t {
  kNoTemplate,
  kPassthrough,
  kClient,
  kNoSwitch,
  kPrefilled,
  kNoText,
  kConfigured,
  kEveryday,
  kCategory,
  kPredicted,
  kOutputLimit,
  kTools,
  kImages,
  kLanguage,
  kToolLoop,
  kFollowUp,
  kKeepsCache,
  kHeldOut,
  kSampling,
  kWarmingUp,
  kMaxLoss,
  kNewWording,
  kDraft,
  kDraftRejected,
  kRunaway,
  kNotCompared
};

// The last is for calls only: Reckon had no more use for the reply.
enum class Outcome : uint8_t { kClientLeft, kAnswered, kRefused, kReplicaError, kStreamBroken, kStopped };

struct Usage {
  std::optional<int64_t> input;
  std::optional<int64_t> output;
  std::optional<int64_t> cached;
  std::optional<int64_t> reasoning;
};

// What a user's own classifier made of the request.
struct SignalRecord {
  std::string name;
  bool was_read = false;  // Not if the model was unavailable or busy.
  bool truncated = false;
  std::vector<std::string> labels;  // The text's, or each kind of span that was found.
};

// The strongest thing that a guard did, weakest first.
enum class GuardEffect : uint8_t { kNone, kFlagged, kMasked, kReplaced, kBlocked, kUnavailable };

struct GuardRecord {
  GuardEffect effect = GuardEffect::kNone;
  std::map<std::string, size_t> pii;  // How many of each type.
  bool injection = false;
  size_t unchecked_bytes = 0;  // Read by the screen alone.
};

struct CacheRecord {
  std::string_view result;      // "hit", "similar" or "miss". In shadow mode, what it would have been.
  std::string entry;            // The id of the one that was found, or else the one that the reply is stored under.
  std::optional<float> score;   // Of the best rewording.
  std::string_view check;       // How it ended, if that rewording was chosen for one.
  std::optional<Usage> served;  // What the client was told, if the cache answered it.
};

// Of a list of tools that was long enough to trim.
struct ToolsRecord {
  std::string_view why;
  size_t offered = 0;
  size_t kept = 0;
  size_t searches = 0;
  size_t saved_tokens = 0;  // Both are estimates. The second would have been cached with the whole list.
  size_t lost_tokens = 0;
};

// The request's span. All in hex, and empty unless traces are exported.
struct Trace {
  std::string id;
  std::string span;
  std::string parent;
  bool is_sampled = false;
};

// One call to the replicas, with its failovers. A request most often makes one.
struct CallRecord {
  std::string_view purpose;
  std::string model;
  bool fell_back = false;
  std::string reasoning;
  bool thinks = false;

  std::string replica;
  ReplicaId replica_id{};
  std::optional<uint32_t> rank;    // If the replica has several.
  std::string_view prefill;        // Where the model has prefill replicas: whether one read the prompt, or why not.
  std::vector<std::string> tried;  // Before that one.
  std::string_view picked_by;
  size_t predicted_tokens = 0;  // Of the prompt, and of those the cached ones.
  size_t predicted_cached = 0;
  Duration held{};
  size_t attempts = 0;

  Outcome outcome = Outcome::kClientLeft;
  Usage usage;
  size_t events = 0;                    // Of a stream.
  std::optional<Duration> first_token;  // From the request's arrival.

  // As the replica counted them, or else a token for each event of its stream.
  [[nodiscard]] std::optional<double> output_tokens() const {
    return usage.output || events > 0 ? std::optional(static_cast<double>(usage.output.value_or(events)))
                                      : std::nullopt;
  }
};

struct Decision {
  static constexpr int kClientLeftStatus = 499;  // As proxies write it when the client left before any reply.

  WallTime time;
  std::string request_id;
  Trace trace;
  TenantId tenant = TenantId::kAnonymous;
  std::string tenant_name = "anonymous";
  std::string key;            // The id of one from the database.
  std::string_view priority;  // Empty if it is normal.
  std::string config_version;
  bool shadow = false;  // Nothing of what was decided was done.
  std::string_view route = "unknown";

  std::string model;
  bool fell_back = false;
  std::string category;
  float confidence = 0;
  ReadBy read_by = ReadBy::kNobody;
  std::string_view language;
  std::string rule;
  std::string prompt;                                  // The named one, with its version.
  std::vector<std::pair<std::string, bool>> rollouts;  // And whether it is in the canary.
  size_t drift_tokens = 0;
  std::string reasoning;  // "off", "on" or an effort, as sent. Empty when the request leaves it to the model.
  Why why = Why::kNoTemplate;
  bool thinks = false;  // Also by the model's own default.
  float gain = 0;       // Predicted, as is the cost in tokens.
  float cost = 0;
  float price = 0;
  float price_factor = 1;       // What a saturated fleet made of the price.
  std::optional<float> risk;    // The loop's prediction that thinking would improve the answer.
  std::string_view comparison;  // How it ended, if the request was chosen for one.
  float saved_estimate = 0;     // Tokens, against the model's default.
  bool is_compared = false;     // It was decided or held out, by chance.
  std::vector<SignalRecord> signals;
  GuardRecord guards;
  CacheRecord cache;
  ToolsRecord tools;

  std::vector<CallRecord> calls;
  size_t answering_call = 0;  // The one whose reply the client got, or else the last.
  int status = kClientLeftStatus;
  Outcome outcome = Outcome::kClientLeft;
  Duration duration{};

  // The answering call, or an empty record if there was none.
  [[nodiscard]] const CallRecord& call() const;
  // What the client was told, and is charged.
  [[nodiscard]] const Usage& usage() const { return cache.served ? *cache.served : call().usage; }
  // A replica has worked on it or may have, or the cache has answered it.
  [[nodiscard]] bool was_taken() const {
    return cache.served || (call().attempts > 0 && (status < 300 || outcome == Outcome::kClientLeft));
  }
  // The request's model and reasoning become that call's.
  void answer_with(size_t index);
  void answer_from_cache(const Usage& stored);
  // The estimated saving in time, at this reply's own pace.
  [[nodiscard]] double saved_seconds() const;
};

std::string_view name_of(ReadBy read_by);
std::string_view name_of(Why why);
std::string_view meaning_of(Why why);
std::string_view meaning_of_why(std::string_view name);
std::string_view name_of(GuardEffect effect);
std::string_view name_of(Outcome outcome);

}  // namespace reckon
