#include "telemetry/tracing.h"

#include "base/hash.h"
#include "json/writer.h"

namespace reckon::telemetry {
namespace {

constexpr int kServerSpan = 2;
constexpr int kErrorStatus = 2;

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_id(std::string_view text, size_t digits) {
  return is_hex(text, digits) && text.find_first_not_of('0') != std::string_view::npos;
}

std::string_view operation_of(std::string_view route) {
  if (route == "chat" || route == "responses" || route == "messages") return "chat";
  return route == "completions" ? "text_completion" : route;
}

class Attributes {
 public:
  explicit Attributes(json::Writer& out) : out_(out) {}

  void text(std::string_view name, std::string_view value) {
    if (!value.empty()) add(name, "stringValue", value);
  }
  void count(std::string_view name, std::optional<int64_t> value) {
    if (value) add(name, "intValue", concat(*value));
  }
  template <class Value>
  void add(std::string_view name, std::string_view kind, const Value& value) {
    out_.begin_object().field("key", name).key("value").begin_object().field(kind, value).end_object().end_object();
  }

 private:
  json::Writer& out_;
};

void write_attributes(const Decision& d, Attributes add) {
  add.text("gen_ai.operation.name", operation_of(d.route));
  add.text("gen_ai.provider.name", d.route == "messages" ? "anthropic" : "openai");
  add.text("gen_ai.request.model", d.model);
  add.count("gen_ai.usage.input_tokens", d.call().usage.input);
  add.count("gen_ai.usage.output_tokens", d.call().usage.output);
  add.count("gen_ai.usage.cache_read.input_tokens", d.call().usage.cached);
  add.count("gen_ai.usage.reasoning.output_tokens", d.call().usage.reasoning);
  if (d.call().first_token)
    add.add("gen_ai.response.time_to_first_chunk", "doubleValue", seconds(*d.call().first_token));
  add.count("http.response.status_code", d.status);
  if (d.outcome != Outcome::kAnswered) add.text("error.type", name_of(d.outcome));
  add.text("reckon.request_id", d.request_id);
  add.text("reckon.tenant", d.tenant_name);
  add.text("reckon.category", d.category);
  add.text("reckon.rule", d.rule);
  add.text("reckon.reasoning", d.reasoning);
  if (d.why != Why::kNoTemplate) add.text("reckon.why", name_of(d.why));
  if (d.guards.effect != GuardEffect::kNone) add.text("reckon.guard", name_of(d.guards.effect));
  add.text("reckon.replica", d.call().replica);
  add.text("reckon.picked_by", d.call().picked_by);
  add.count("reckon.attempts", d.call().attempts);
}

std::string span_of(const Decision& d) {
  const int64_t start = d.time.time_since_epoch() / 1ns;
  json::Writer out;
  out.begin_object().field("traceId", d.trace.id).field("spanId", d.trace.span);
  if (!d.trace.parent.empty()) out.field("parentSpanId", d.trace.parent);
  out.field("name", trim(concat(operation_of(d.route), " ", d.model))).field("kind", kServerSpan);
  out.field("startTimeUnixNano", concat(start)).field("endTimeUnixNano", concat(start + d.duration / 1ns));
  if (d.status >= 500 || d.outcome == Outcome::kStreamBroken || d.outcome == Outcome::kReplicaError)
    out.key("status").begin_object().field("code", kErrorStatus).end_object();
  write_attributes(d, Attributes(out.key("attributes").begin_array()));
  return out.end_array().end_object().take();
}

}  // namespace

Trace begin_span(std::string_view traceparent, double sample, uint64_t random) {
  Random numbers(random);
  const std::string span = hex(numbers.next() | 1);
  const std::vector<std::string_view> parts = split(traceparent, '-');
  if (parts.size() >= 4 && is_hex(parts[0], 2) && parts[0] != "ff" && (parts[0] != "00" || parts.size() == 4) &&
      is_id(parts[1], 32) && is_id(parts[2], 16) && is_hex(parts[3], 2)) {
    return {std::string(parts[1]), span, std::string(parts[2]),
            std::string_view("13579bdf").find(parts[3][1]) != std::string_view::npos};
  }
  return {hex(numbers.next() | 1) + hex(numbers.next()), span, "", numbers.unit() < sample};
}

std::string traceparent_of(const Trace& trace) {
  return trace.id.empty() ? "" : concat("00-", trace.id, "-", trace.span, trace.is_sampled ? "-01" : "-00");
}

bool Spans::add(const Decision& decision) {
  std::string span = span_of(decision);
  const std::lock_guard lock(mutex_);
  if (waiting_.size() == kMostWaiting) return false;
  waiting_.push_back(std::move(span));
  return true;
}

std::vector<std::string> Spans::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(waiting_, {});
}

}  // namespace reckon::telemetry
