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

std::string_view name_of(Why why) {
  switch (why) {
    case Why::kNoTemplate: return "no_template";
    case Why::kPassthrough: return "passthrough";
    case Why::kClient: return "client";
    case Why::kNoSwitch: return "no_switch";
    case Why::kPrefilled: return "prefilled";
    case Why::kNoText: return "no_text";
    case Why::kConfigured: return "configured";
    case Why::kEveryday: return "everyday";
    case Why::kCategory: return "category";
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
  }
  return "";
}

}  // namespace reckon
