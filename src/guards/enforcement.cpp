#include "guards/enforcement.h"

#include "base/text.h"

namespace reckon::guards {
namespace {

using classify::Findings;
using classify::Scan;
using config::Action;

constexpr std::string_view kNotice = "[This content was withheld by a safety filter.]";

Enforcement blocked(std::string cause, std::string remedy) {
  return {Error{Fault::kBlocked, "a guard refused the request", std::move(cause), std::move(remedy)},
          {},
          GuardEffect::kBlocked};
}

std::optional<Enforcement> find_refusal(const config::Guards& guards, const api::MessageTexts& texts,
                                        const Scan::Results& results) {
  if (texts.has_tokens)
    return blocked("its prompt is token ids or embeddings, which the guards cannot read", "send text");
  if (texts.skipped_bytes > 0) return Enforcement{too_many_texts(), {}, GuardEffect::kBlocked};
  if (results.overflowed)
    return blocked(concat("it holds over ", Scan::kMostSpans, " pieces of personal data"), "send less");

  for (size_t i = 0; i < texts.all.size(); ++i) {
    const Findings& found = *results.texts[i];
    if (guards.refuse_unchecked && found.unchecked_bytes > found.foreign_bytes) {
      return blocked("it has more new text than the guards read in full",
                     "send less at a time, or raise guards.budget");
    }
    if (texts.all[i].is_history || texts.all[i].is_signed) continue;
    if (guards.injection == Action::kBlock && is_attempt(guards, texts.all[i].origin(), found)) {
      return blocked("it looks like an attempt to override the model's instructions", "reword it");
    }
    for (const classify::PiiSpan& span : found.pii) {
      if (guards.action_for(span.type, span.score) != Action::kBlock) continue;
      return blocked("it holds personal data of the type " + span.type, "take that out");
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_attempt(const config::Guards& guards, api::Origin origin, const Findings& findings) {
  if (origin == api::Origin::kPerson) return findings.injection >= guards.injection_threshold;
  if (origin == api::Origin::kRetrieved && findings.planted >= guards.injection_threshold) return true;
  return findings.injection >= guards.system_threshold;
}

GuardRecord summarize(const config::Guards& guards, std::span<const api::Origin> origins,
                      const Scan::Results& results) {
  GuardRecord record;
  for (size_t i = 0; i < origins.size(); ++i) {
    const Findings& found = *results.texts[i];
    record.unchecked_bytes += found.unchecked_bytes;
    record.injection = record.injection || (guards.injection != Action::kOff && is_attempt(guards, origins[i], found));
    for (const classify::PiiSpan& span : found.pii) {
      if (guards.action_for(span.type, span.score) != Action::kOff) ++record.pii[span.type];
    }
  }
  if (record.injection || !record.pii.empty()) record.effect = GuardEffect::kFlagged;
  return record;
}

Enforcement enforce(const config::Guards& guards, std::string_view body, const api::MessageTexts& texts,
                    const Scan::Results& results, Placeholders& placeholders, Pseudonyms& pseudonyms) {
  if (auto refusal = find_refusal(guards, texts, results)) return std::move(*refusal);
  Enforcement enforcement;
  api::Rewriter rewriter(body);
  const api::Rewriter::StandIn stand_in = [&](std::string_view type, std::string_view value, bool is_json_number) {
    const bool is_blocked = guards.action_for(type, 1) == Action::kBlock;
    enforcement.effect = std::max(enforcement.effect, is_blocked ? GuardEffect::kReplaced : GuardEffect::kMasked);
    return is_blocked ? concat("[", type, " withheld]") : placeholders.placeholder(type, value, is_json_number);
  };
  const api::Rewriter::StandIn pseudonym = [&](std::string_view type, std::string_view value, bool /*is_number*/) {
    enforcement.effect = std::max(enforcement.effect, GuardEffect::kMasked);
    return pseudonyms.pseudonym(type, value);
  };
  for (size_t i = 0; i < texts.all.size(); ++i) {
    const api::MessageText& message = texts.all[i];
    const Findings& found = *results.texts[i];
    if (guards.injection == Action::kBlock && !message.is_metadata && is_attempt(guards, message.origin(), found)) {
      rewriter.replace_whole(message, kNotice);
      enforcement.effect = GuardEffect::kReplaced;
      continue;
    }
    std::vector<api::Replacement> replacements;
    for (const classify::PiiSpan& span : found.pii) {
      // The model wrote signed thinking from masked text, so only the values that were restored in it are masked again.
      if (!message.is_signed && guards.action_for(span.type, span.score) >= Action::kMask)
        replacements.push_back({span.span.begin, span.span.end, span.type});
    }
    // Metadata is masked by its own findings alone, so that it does not change as the conversation grows.
    if (!message.is_metadata) placeholders.add_repeats(message.text(), replacements);
    rewriter.replace(message, replacements, message.is_metadata ? pseudonym : stand_in);
  }
  if (rewriter.has_failed()) {
    return blocked("a regex in it holds personal data that cannot be masked without changing what it matches",
                   "write the value with its punctuation escaped, or take it out");
  }
  if (rewriter.has_changes()) enforcement.body = rewriter.body();
  return enforcement;
}

Error too_many_texts() {
  return {Fault::kTooLarge, "the guards cannot read the request",
          concat("it has over ", api::MessageTexts::kMostPieces, " separate texts"),
          "send fewer at a time, or join them"};
}

Error guard_unavailable() {
  return {Fault::kNoCapacity, "a guard cannot check the request",
          "the encoder is unavailable, or too busy to finish in time",
          "try again; Reckon's log says if the encoder failed, and classifier.threads makes it faster"};
}

void check_guards(const config::Config& config, const classify::Classifier& classifier,
                  const classify::Patterns& patterns) {
  const classify::Adapter* adapter = classifier.adapter();
  if (adapter == nullptr && config.guards.enforces()) {
    fail(Fault::kBadConfig, "the guards cannot mask or block", "classifier.models has no adapter.safetensors",
         "train without --encoder, or make an adapter with training/finetune.py");
  }
  std::vector<std::string> known = patterns.types();
  if (adapter != nullptr) known.insert(known.end(), adapter->pii_labels().begin() + 1, adapter->pii_labels().end());
  std::ranges::sort(known);
  known.erase(std::ranges::unique(known).begin(), known.end());
  for (const config::PiiType& type : config.guards.types) config::check_mention({type.name, type.place}, known, "type");
  for (const config::Rule& rule : config.rules) {
    for (const config::Mention& type : rule.when.pii_types) config::check_mention(type, known, "type");
  }
}

}  // namespace reckon::guards
