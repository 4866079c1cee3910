#include "admin/past_request.h"

#include <ranges>

#include "audit/chain.h"

namespace reckon::admin {
namespace {

using json::Value;

std::string said_of_arrival(Value record) {
  std::string text = concat("The tenant ", record["tenant"].raw(), " sent it at ", record["time"].string());
  if (record["key"].is_set()) append(text, ", with the key ", record["key"].raw());
  if (record["rule"].is_set()) append(text, ". It matched the rule ", record["rule"].raw());
  if (record["guards"].is_set()) append(text, ". The guards' effect was ", record["guards"]["effect"].raw());
  if (record["shadow"].is_true())
    text += ". Reckon was in shadow mode, so it recorded its decision and changed nothing";
  return text + ".";
}

std::string said_of_thinking(Value record) {
  const Value mode = record["reasoning"];
  std::string text = !mode.is_set()       ? "Thinking was left to the model's default. "
                     : mode.equals("off") ? "Thinking was off. "
                     : mode.equals("on")  ? "Thinking was on. "
                                          : concat("Thinking was set to the effort ", mode.raw(), ". ");
  text += meaning_of_why(record["why"].is_set() ? record["why"].string() : std::string(name_of(Why::kNoTemplate)));
  if (record["category"].is_set()) append(text, " Its subject was read as ", record["category"].raw(), ".");
  if (record["why"].equals("predicted") && record["cost"].is_set()) {
    append(text, " Thinking was expected to add ", std::round(1000 * record["gain"].number().value_or(0)) / 10,
           " points of accuracy for ", record["cost"].raw(), " tokens, and the price was ",
           record["price"].number().value_or(0), " points for 1,000.");
  }
  if (const auto risk = record["risk"].number())
    append(text, " The chance that thinking would improve the answer was put at ", std::round(1000 * *risk) / 10, "%.");
  return text;
}

std::string said_of_replica(Value record) {
  constexpr std::pair<std::string_view, std::string_view> kReasons[] = {
      {"cache", "it had the most of the prompt in its cache"},
      {"load", "it was the best choice by load, and no cache outweighed that"},
      {"session", "the session's earlier requests had gone there"},
      {"hash", "the hash of the prompt or session points to it"},
      {"turn", "it was next in turn"}};
  std::string text = concat("It went to the model ", record["model"].raw(),
                            record["fell_back"].is_true() ? ", a fallback," : "", " on ", record["replica"].string());
  if (record["rank"].is_set()) append(text, ", rank ", record["rank"].raw());
  for (const auto& [name, reason] : kReasons) {
    if (record["picked_by"].equals(name)) append(text, ", because ", reason);
  }
  append(text, ". Reckon expected ", record["predicted_cached_tokens"].raw(), " cached tokens there");
  if (record["cached_tokens"].is_set()) append(text, ", and the replica reported ", record["cached_tokens"].raw());
  if (record["held_ms"].is_set()) append(text, ". It waited ", record["held_ms"].raw(), " ms in Reckon's queue");
  if (record["prefill"].equals("split")) text += ". A prefill replica read its prompt";
  for (const Value earlier : record["tried"].items()) append(text, ". An earlier attempt was at ", earlier.string());
  return text + ".";
}

std::string said_of_no_replica(Value record) {
  const Value cache = record["cache"];
  if (!cache.is_set() || cache["result"].equals("miss")) return "It reached no replica.";
  return concat("The response cache answered it with the entry ", cache["entry"].string(), ", which was stored for ",
                cache["result"].equals("hit") ? "an equal request."
                                              : concat("a rewording with the score ", cache["score"].raw(), "."));
}

std::string said_of_end(Value record) {
  std::string text = concat("It ended as ", record["outcome"].raw(), " with status ", record["status"].raw(),
                            ", after ", std::round(record["duration_ms"].number().value_or(0)), " ms");
  if (record["output_tokens"].is_set()) append(text, " and ", record["output_tokens"].raw(), " output tokens");
  if (record["reasoning_tokens"].is_set()) append(text, ", ", record["reasoning_tokens"].raw(), " of them thinking");
  return text + ".";
}

std::string explanation_of(const std::string& line) {
  const json::Document document = json::Document::parse(line).or_throw();
  const Value record = document.root();
  std::vector<std::string> parts{said_of_arrival(record)};
  if (record["model"].is_set()) parts.push_back(said_of_thinking(record));
  parts.push_back(record["replica"].is_set() ? said_of_replica(record) : said_of_no_replica(record));
  if (const Value tools = record["tools"]; tools.is_set())
    parts.push_back(concat("The model was given ", tools["kept"].raw(), " of its ", tools["offered"].raw(), " tools."));
  parts.push_back(said_of_end(record));
  return json::Writer().begin_object().key("record").raw(line).array("explanation", parts).end_object().take();
}

}  // namespace

// Clients may choose their ids, and so repeat them. The latest request counts.
std::string explain_from_log(const std::string& audit_path, const std::string& id) {
  const std::string member = concat(R"("request_id":)", json::quoted(id), ',');
  const std::vector<std::string> files = audit::files_of(audit_path);
  std::string found;
  for (const std::string& file : std::views::reverse(files)) {
    audit::for_each_line({file}, [&](std::string_view line, const std::string& /*file*/, size_t /*number*/) {
      if (line.find(member) != std::string_view::npos) found = line;
      return true;
    });
    if (!found.empty()) return explanation_of(found);
  }
  fail(Fault::kNotFound, "no request with the id " + quote(id) + " is known",
       files.empty() ? "there is no audit log, so a router knows only its last 500 requests"
                     : "it is not in the audit log",
       "give the reply's x-request-id once the request has ended, and ask the router that served it");
}

request::Answer explain_past_request(ResourceCall& call) {
  std::string record;
  call.router.metrics.show([&](const telemetry::RecentActivity& activity) { record = activity.record_of(call.id); });
  return request::json_answer(200, record.empty() ? explain_from_log(call.router.snapshot()->config.audit.path, call.id)
                                                  : explanation_of(record));
}

}  // namespace reckon::admin
