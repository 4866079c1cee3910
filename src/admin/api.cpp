#include "admin/api.h"

#include "admin/access.h"
#include "admin/actions.h"
#include "admin/classify_api.h"
#include "admin/views.h"

namespace reckon::admin {
namespace {

constexpr std::string_view kClassify = "classify/";
constexpr size_t kLongestTarget = 256;

net::Task<request::Answer> act(request::Router& router, net::Loop& loop, const Action& action,
                               const std::string& body) {
  const auto document = json::Document::parse(body);
  const json::Value request = document ? document->root() : json::Value();
  if (!request["target"].is_string())
    co_return request::error_answer("",
                                    {Fault::kBadInput, "the request names no target", "", R"(send {"target": "..."})"});
  json::Writer out;
  const ActionContext context{router, loop, request["target"].string(), request,
                              out.begin_object().field("done", action.name)};
  try {
    co_await action.run(context);
  } catch (const Failure& failure) {
    co_return request::error_answer("", failure.error());
  }
  co_return request::json_answer(200, out.end_object().take());
}

// Refusals too. What was typed for a tenant's name may be anything, so only a target that was found is written.
void audit_action(request::Router& router, const Action& action, std::string_view by, const std::string& body,
                  int status) {
  json::Writer record = audit::begin_event("admin");
  record.field("by", by)
      .field("action", action.name)
      .field("status", status)
      .field("config", router.snapshot()->config.version);
  if (const auto request = json::Document::parse(body); request && (status == 200 || status >= 500)) {
    record.field("target", request->root()["target"].string().substr(0, kLongestTarget));
    if (const auto weight = request->root()["weight"].number()) record.field("weight", *weight);
  }
  router.audit.record(record.end_object().take());
}

void describe(json::Writer& out, const std::string& path, std::string_view method, std::string_view summary,
              std::string_view body) {
  out.key(path).begin_object().key(method).begin_object().field("summary", summary);
  if (!body.empty())
    out.key("requestBody").raw(concat(R"({"required":true,"content":{"application/json":{"schema":)", body, "}}}"));
  out.key("responses")
      .raw(
          R"({"200":{"description":"A JSON object"},"default":{"description":"An error, with its cause and remedy in error.message"}})")
      .end_object()
      .end_object();
}

}  // namespace

net::Task<request::Answer> answer_admin(request::Router& router, const HostPort& listen, net::HttpRequest& request,
                                        std::string name) {
  const bool posts = request.head().method == "POST";
  const auto view = std::ranges::find(admin_views(), name, &View::name);
  const auto action = std::ranges::find(admin_actions(), name, &Action::name);
  const bool operates = posts && action != admin_actions().end() && action->operates;
  const auto snapshot = router.snapshot();
  const Result<std::string> by = authorize(snapshot->config.admin, listen, request.head(), operates);
  if (!by) {
    const Result<std::string> reader = authorize(snapshot->config.admin, listen, request.head(), /*operates=*/false);
    if (operates)
      audit_action(router, *action, reader ? *reader : "unknown", "", by.error().fault == Fault::kBadKey ? 401 : 403);
    co_return request::error_answer("", by.error());
  }
  if (request.head().method == "GET" && name == "openapi.json")
    co_return request::json_answer(200, openapi_description());
  if (request.head().method == "GET" && view != admin_views().end()) {
    json::Writer out;
    view->write(router, out.begin_object());
    co_return request::json_answer(200, out.end_object().take());
  }
  if (!posts || (action == admin_actions().end() && !name.starts_with(kClassify))) {
    co_return request::error_answer("", {Fault::kNotFound, "the admin API has no such route for this method", "",
                                         "/api/v1/openapi.json lists them"});
  }
  ByteClaim claim(router.buffered);
  const Result<std::string> body = co_await request.read_body(claim);
  if (!body) co_return request::error_answer("", body.error());
  net::Task<request::Answer> answering =
      name.starts_with(kClassify) ? answer_classify(*snapshot, request.loop(), name.substr(kClassify.size()), *body)
                                  : act(router, request.loop(), *action, *body);
  request::Answer answer = co_await answering;
  if (operates) audit_action(router, *action, *by, *body, answer.status);
  co_return answer;
}

std::string openapi_description() {
  json::Writer out;
  out.begin_object().field("openapi", "3.0.3").key("info").raw(R"({"title":"Reckon's admin API","version":"1"})");
  out.key("components")
      .raw(R"({"securitySchemes":{"token":{"type":"http","scheme":"bearer"}}})")
      .key("security")
      .raw(R"([{"token":[]},{}])")
      .key("paths")
      .begin_object();
  for (const View& view : admin_views()) describe(out, concat(kAdminApi, view.name), "get", view.summary, "");
  for (const Action& action : admin_actions()) {
    describe(out, concat(kAdminApi, action.name), "post",
             concat(action.summary, action.operates ? " (scope: operate)" : ""),
             R"({"type":"object","required":["target"],"properties":{"target":{"type":"string"}}})");
  }
  for (const std::string_view task : kClassifyTasks) {
    describe(
        out, concat(kAdminApi, kClassify, task), "post", "Classify, in the shapes of vLLM's Semantic Router",
        task == "batch"
            ? R"({"type":"object","required":["texts"],"properties":{"texts":{"type":"array","items":{"type":"string"}}}})"
            : R"({"type":"object","required":["text"],"properties":{"text":{"type":"string"}}})");
  }
  return out.end_object().end_object().take();
}

}  // namespace reckon::admin
