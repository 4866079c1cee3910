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

void write_usage(json::Writer& line, const Usage& usage) {
  if (usage.input) line.field("input_tokens", *usage.input);
  if (usage.output) line.field("output_tokens", *usage.output);
  if (usage.cached) line.field("cached_tokens", *usage.cached);
  if (usage.reasoning) line.field("reasoning_tokens", *usage.reasoning);
}

void write_calls(json::Writer& line, const std::vector<CallRecord>& calls) {
  line.key("calls").begin_array();
  for (const CallRecord& call : calls) {
    line.begin_object().field("purpose", call.purpose).field("model", call.model);
    if (!call.reasoning.empty()) line.field("reasoning", call.reasoning);
    if (!call.replica.empty()) line.field("replica", call.replica);
    if (call.rank) line.field("rank", *call.rank);
    if (!call.tried.empty()) line.array("tried", call.tried);
    line.field("attempts", call.attempts).field("outcome", name_of(call.outcome));
    write_usage(line, call.usage);
    line.end_object();
  }
  line.end_array();
}

double rounded(double value) { return std::round(value * 1000) / 1000; }

void write_cache(json::Writer& line, const CacheRecord& cache) {
  line.key("cache").begin_object().field("result", cache.result);
  if (!cache.entry.empty()) line.field("entry", cache.entry);
  if (cache.score) line.field("score", std::round(*cache.score * 1e4) / 1e4);
  if (!cache.check.empty()) line.field("check", cache.check);
  line.end_object();
}

void write_tools(json::Writer& line, const ToolsRecord& tools) {
  line.key("tools").begin_object().field("offered", tools.offered).field("kept", tools.kept).field("why", tools.why);
  if (tools.searches > 0) line.field("searches", tools.searches);
  line.field("saved_tokens", tools.saved_tokens).field("lost_tokens", tools.lost_tokens).end_object();
}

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
  text_if_any("key", d.key);
  text_if_any("priority", d.priority);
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
  if (d.risk) line.field("risk", rounded(*d.risk));
  text_if_any("reasoning", d.reasoning);
  if (d.why != Why::kNoTemplate) line.field("why", name_of(d.why));
  if (!d.signals.empty()) write_signals(line, d.signals);
  if (d.guards.effect != GuardEffect::kNone || d.guards.unchecked_bytes > 0) write_guards(line, d.guards);
  if (!d.cache.result.empty()) write_cache(line, d.cache);
  if (d.tools.offered > 0) write_tools(line, d.tools);
  text_if_any("replica", d.call().replica);
  if (d.call().rank) line.field("rank", *d.call().rank);
  text_if_any("prefill", d.call().prefill);
  text_if_any("picked_by", d.call().picked_by);
  if (!d.call().tried.empty()) line.array("tried", d.call().tried);
  if (!d.call().replica.empty()) line.field("predicted_cached_tokens", d.call().predicted_cached);
  if (d.call().held > Duration()) line.field("held_ms", rounded(seconds(d.call().held) * 1000));
}

std::string format_record(const Decision& d) {
  json::Writer line;
  line.begin_object()
      .field("version", kFormatVersion)
      .field("time", timestamp(d.time))
      .field("request_id", d.request_id);
  write_choices(line, d);
  line.field("attempts", d.call().attempts).field("status", d.status).field("outcome", name_of(d.outcome));
  write_usage(line, d.usage());
  if (d.call().first_token) line.field("first_token_ms", rounded(seconds(*d.call().first_token) * 1000));
  if (!d.comparison.empty()) line.field("comparison", d.comparison);
  if (d.calls.size() > (d.cache.served ? 0 : 1)) write_calls(line, d.calls);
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
