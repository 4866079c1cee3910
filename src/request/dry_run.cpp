#include "request/dry_run.h"

#include "json/writer.h"

namespace reckon::request {

std::string explain(const Exchange& exchange, const Step& step, std::string_view question,
                    const analysis::Analysis* analysis) {
  const Decision& decision = exchange.decision();
  json::Writer out;
  out.begin_object().key("decision").begin_object();
  audit::write_choices(out, decision);
  out.end_object().field("reason", meaning_of(decision.why));
  if (analysis != nullptr) {
    out.field("question", question).key("signals").begin_object();
    analysis::write_findings(out, exchange.snapshot().config, question, *analysis);
    out.end_object();
  }
  if (const auto* answer = std::get_if<Answer>(&step))
    return out.field("status", answer->status).key("reply").raw(answer->body).end_object().take();
  constexpr std::string_view kHidden = "(the tenant's, which is secret)";
  std::string body = join(std::get<Send>(step).body, "");
  out.key("edits").begin_array();
  for (const auto& [path, value] : exchange.edits()) {
    out.begin_object().field("path", path);
    if (path == "cache_salt" && value) {
      out.field("set", kHidden).end_object();
      for (size_t at = body.find(*value); at != std::string::npos; at = body.find(*value))
        body.replace(at, value->size(), json::quoted(kHidden));
      continue;
    }
    value ? out.key("set").raw(*value) : out.field("removed", true);
    out.end_object();
  }
  return out.end_array().field("body", body).end_object().take();
}

std::string chat_request(std::string_view text, std::string_view model) {
  return concat(R"({"model":)", json::quoted(model), R"(,"messages":[{"role":"user","content":)", json::quoted(text),
                "}]}");
}

std::string question_in(std::string_view target, std::string_view body) {
  const auto match = api::match_route("POST", target);
  const auto document = json::Document::parse(body);
  if (!match || !document) return "";
  const auto view = api::read_view(*match->route, document->root());
  return view ? api::read_conversation(*view).question : "";
}

}  // namespace reckon::request
