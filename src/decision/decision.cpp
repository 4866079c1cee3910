#include "decision/decision.h"

namespace reckon {

std::string_view name_of(ReadBy read_by) {
  switch (read_by) {
    case ReadBy::kNobody: return "nobody";
    case ReadBy::kScreen: return "screen";
    case ReadBy::kEncoder: return "encoder";
    case ReadBy::kEncoderLate: return "screen_encoder_late";
    case ReadBy::kEncoderBusy: return "screen_encoder_busy";
    case ReadBy::kEncoderUnavailable: return "screen_encoder_unavailable";
  }
  return "";
}

namespace {

// In the order of Why.
constexpr std::pair<std::string_view, std::string_view> kWhys[] = {
    {"no_template", "This route has no chat template, so there is nothing to switch."},
    {"passthrough", "The mode is passthrough."},
    {"client", "The client chose for itself."},
    {"no_switch", "This model has no switch that Reckon knows, or none for this request."},
    {"prefilled", "The last message is the assistant's, which the model is to continue."},
    {"no_text", "No message of the user's holds text."},
    {"configured", "The mode is always or never."},
    {"everyday", "It is small talk or a simple request."},
    {"category", "The table of subjects decides."},
    {"predicted", "The predictor decided, by comparing its score with the price."},
    {"output_limit", "The limit on its output leaves no room to think."},
    {"tools", "The predictor does not cover tasks with tools, so the model's default stays."},
    {"images", "The predictor does not cover images, sound or files, so the model's default stays."},
    {"language", "The profile does not cover this language, so the model's default stays."},
    {"tool_loop", "A tool loop keeps the mode that it began in."},
    {"follow_up", "A short follow-up keeps the mode of what it follows."},
    {"keeps_cache", "A change of mode would lose more of the conversation's cache than it is worth."},
    {"held_out", "It keeps the model's default, so that the saving can be measured."},
    {"sampling", "This model refuses to think with the request's sampling settings or forced tool."},
    {"warming_up", "Too few requests have been compared yet, so it gets the model's default mode and is compared too."},
    {"max_loss", "The loop decided, by how likely thinking is to change the answer and how much loss is allowed."},
    {"new_wording", "It is worded like few requests that have been compared, so it thinks and is compared."},
    {"draft", "It is asked without thinking first, and that draft is served if it is safe enough."},
    {"draft_rejected", "Its draft was not safe enough to serve, so it was asked again with thinking."},
    {"runaway", "Its thinking kept repeating itself, so it was asked again without thinking."},
    {"not_compared", "The loop may not ask this request twice, so the model's default stays."},
};
static_assert(std::size(kWhys) == static_cast<size_t>(Why::kNotCompared) + 1);

}  // namespace

std::string_view name_of(Why why) { return kWhys[static_cast<size_t>(why)].first; }
std::string_view meaning_of(Why why) { return kWhys[static_cast<size_t>(why)].second; }

std::string_view meaning_of_why(std::string_view name) {
  for (const auto& [own, meaning] : kWhys) {
    if (own == name) return meaning;
  }
  return "";
}

std::string_view name_of(GuardEffect effect) {
  switch (effect) {
    case GuardEffect::kNone: return "none";
    case GuardEffect::kFlagged: return "flagged";
    case GuardEffect::kMasked: return "masked";
    case GuardEffect::kReplaced: return "replaced";
    case GuardEffect::kBlocked: return "blocked";
    case GuardEffect::kUnavailable: return "unavailable";
  }
  return "";
}

std::string_view name_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::kClientLeft: return "client_left";
    case Outcome::kAnswered: return "answered";
    case Outcome::kRefused: return "refused";
    case Outcome::kReplicaError: return "replica_error";
    case Outcome::kStreamBroken: return "stream_broken";
    case Outcome::kStopped: return "stopped";
  }
  return "";
}

const CallRecord& Decision::call() const {
  static const CallRecord none;
  return calls.empty() || cache.served ? none : calls[answering_call];
}

void Decision::answer_with(size_t index) {
  answering_call = index;
  model = call().model;
  fell_back = call().fell_back;
  reasoning = call().reasoning;
  thinks = call().thinks;
}

void Decision::answer_from_cache(const Usage& stored) {
  cache.served = stored;
  outcome = Outcome::kAnswered;
  saved_estimate = static_cast<float>(stored.output.value_or(0));
  is_compared = false;
  tools.saved_tokens = tools.lost_tokens = 0;  // No prompt was sent.
}

double Decision::saved_seconds() const {
  const std::optional<int64_t> output = call().usage.output;
  const Duration writing = duration - call().first_token.value_or(Duration());
  return output > 8 ? saved_estimate * seconds(writing) / static_cast<double>(*output) : 0;
}

}  // namespace reckon
