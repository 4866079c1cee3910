#include "reasoning/loop/outbox.h"

#include "json/document.h"
#include "json/writer.h"

namespace reckon::reasoning {
namespace {

constexpr size_t kMostWordsTaken = 128;
constexpr double kLargestCount = 1e9;

float within(json::Value number, double least, double most) {
  const double value = number.number().value_or(least);
  return static_cast<float>(std::isfinite(value) ? std::clamp(value, least, most) : least);
}

}  // namespace

void ComparisonOutbox::post(const Item& item) {
  if (!is_open_) return;
  const auto& [prompt, draft, changed, was_judged, changed_by_chance, tokens_without, tokens_with] = item.comparison;
  json::Writer out;
  out.begin_object()
      .field("tenant", item.loop.tenant_name)
      .field("model", item.loop.model)
      .field("key", item.loop.key_check);
  out.field("time", item.time.time_since_epoch() / 1ms).array("words", prompt.words).field("score", prompt.score);
  out.field("tokens", prompt.tokens).field("everyday", prompt.is_everyday).field("tools", prompt.has_tools);
  out.field("changed", changed).field("judged", was_judged).field("without", tokens_without).field("with", tokens_with);
  if (changed_by_chance) out.field("by_chance", *changed_by_chance);
  if (draft) {
    out.key("draft")
        .begin_object()
        .field("short", draft->has_short_answer)
        .field("hedges", draft->hedges)
        .field("bytes", draft->bytes);
    if (draft->doubt) out.field("doubt", *draft->doubt);
    out.end_object();
  }
  const std::lock_guard lock(mutex_);
  if (waiting_.size() < kMostWaiting) waiting_.push_back(out.end_object().take());
}

std::vector<std::string> ComparisonOutbox::collect() {
  const std::lock_guard lock(mutex_);
  return std::exchange(waiting_, {});
}

std::optional<ComparisonOutbox::Item> ComparisonOutbox::read(std::string_view text) {
  constexpr int64_t kLatestTime = int64_t{1} << 42;
  const auto document = json::Document::parse(text);
  if (!document) return std::nullopt;
  const json::Value root = document->root();
  const int64_t time = root["time"].integer().value_or(-1);
  if (time < 0 || time > kLatestTime || root["words"].size() > kMostWordsTaken) return std::nullopt;
  Item item{{{}, root["tenant"].string(), root["model"].string(), root["key"].string()},
            WallTime(time * 1ms),
            {.prompt = {{},
                        within(root["score"], 0, kLargestCount),
                        within(root["tokens"], 0, kLargestCount),
                        root["everyday"].is_true(),
                        root["tools"].is_true()},
             .changed = root["changed"].is_true(),
             .was_judged = root["judged"].is_true(),
             .tokens_without = within(root["without"], 0, kLargestCount),
             .tokens_with = within(root["with"], 0, kLargestCount)}};
  Comparison& comparison = item.comparison;
  for (const json::Value word : root["words"].items())
    comparison.prompt.words.push_back(static_cast<uint32_t>(word.integer().value_or(0)));
  if (root["by_chance"].exists()) comparison.changed_by_chance = root["by_chance"].is_true();
  if (const json::Value draft = root["draft"]; draft.exists()) {
    comparison.draft = DraftFeatures{{},
                                     draft["short"].is_true(),
                                     within(draft["hedges"], 0, kLargestCount),
                                     within(draft["bytes"], 0, kLargestCount)};
    if (draft["doubt"].exists()) comparison.draft->doubt = within(draft["doubt"], -12, 0);
  }
  return item;
}

}  // namespace reckon::reasoning
