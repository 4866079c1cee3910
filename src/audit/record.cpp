#include "audit/record.h"

#include <ctime>

namespace reckon::audit {
namespace {

void write_signals(json::Writer& line, const std::vector<SignalRecord>& signals) {
  line.key("signals").begin_object();
  for (const SignalRecord& signal : signals) {
    line.key(signal.name).begin_object();
    signal.was_read ? line.array("labels", signal.labels) : line.field("skipped", true);
    if (signal.truncated) line.field("truncated", true);
    line.end_object();
  }
  line.end_object();
}

void write_guards(json::Writer& line, const GuardRecord& guards) {
  line.key("guards").begin_object().field("effect", name_of(guards.effect));
  if (guards.injection) line.field("injection", true);
  if (!guards.pii.empty()) {
    line.key("pii").begin_object();
    for (const auto& [type, count] : guards.pii) line.field(type, count);
    line.end_object();
  }
  if (guards.unchecked_bytes > 0) line.field("unchecked", guards.unchecked_bytes);
  line.end_object();
}

double rounded(double value) { return std::round(value * 1000) / 1000; }

}  // namespace

std::string timestamp(WallTime time) {
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
  const std::time_t whole = milliseconds / 1000;
  std::tm parts{};
  char text[32];
  std::strftime(text, sizeof text, "%FT%T", gmtime_r(&whole, &parts));
  return concat(text, ".", concat(1000 + milliseconds % 1000).substr(1), "Z");
}

void write_choices(json::Writer& line, const Decision& d) {
  const auto text_if_any = [&](std::string_view name, std::string_view text) {
    if (!text.empty()) line.field(name, text);
  };
  line.field("tenant", d.tenant_name).field("route", d.route);
  if (d.shadow) line.field("shadow", true);
  text_if_any("config", d.config_version);
  text_if_any("rule", d.rule);
  text_if_any("prompt", d.prompt);
  if (!d.rollouts.empty()) {
    line.key("rollouts").begin_object();
    for (const auto& [name, is_canary] : d.rollouts) line.field(name, is_canary ? "canary" : "rest");
    line.end_object();
  }
  text_if_any("model", d.model);
  if (d.fell_back) line.field("fell_back", true);
  if (d.read_by != ReadBy::kNobody) {
    line.field("category", d.category).field("confidence", rounded(d.confidence)).field("read_by", name_of(d.read_by));
  }
  text_if_any("language", d.language);
  if (d.cost > 0) line.field("gain", rounded(d.gain)).field("cost", std::round(d.cost));
  if (d.price > 0) line.field("price", rounded(d.price));
  if (d.price_factor > 1) line.field("price_factor", rounded(d.price_factor));
  text_if_any("reasoning", d.reasoning);
  if (d.why != Why::kNoTemplate) line.field("why", name_of(d.why));
  if (!d.signals.empty()) write_signals(line, d.signals);
  if (d.guards.effect != GuardEffect::kNone || d.guards.unchecked_bytes > 0) write_guards(line, d.guards);
  text_if_any("replica", d.replica);
  text_if_any("picked_by", d.picked_by);
  if (!d.tried.empty()) line.array("tried", d.tried);
  if (!d.replica.empty()) line.field("predicted_cached_tokens", d.predicted_cached);
  if (d.held > Duration()) line.field("held_ms", rounded(seconds(d.held) * 1000));
}

std::string format_record(const Decision& d) {
  json::Writer line;
  const auto count_if_any = [&](std::string_view name, std::optional<int64_t> count) {
    if (count) line.field(name, *count);
  };
  line.begin_object()
      .field("version", kFormatVersion)
      .field("time", timestamp(d.time))
      .field("request_id", d.request_id);
  write_choices(line, d);
  line.field("attempts", d.attempts).field("status", d.status).field("outcome", name_of(d.outcome));
  count_if_any("input_tokens", d.usage.input);
  count_if_any("output_tokens", d.usage.output);
  count_if_any("cached_tokens", d.usage.cached);
  count_if_any("reasoning_tokens", d.usage.reasoning);
  if (d.first_token) line.field("first_token_ms", rounded(seconds(*d.first_token) * 1000));
  return line.field("duration_ms", rounded(seconds(d.duration) * 1000)).end_object().take();
}

json::Writer begin_event(std::string_view event) {
  json::Writer line;
  line.begin_object()
      .field("version", kFormatVersion)
      .field("time", timestamp(std::chrono::system_clock::now()))
      .field("event", event);
  return line;
}

}  // namespace reckon::audit
