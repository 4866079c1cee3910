#include "admin/api.h"

#include "admin/access.h"
#include "admin/actions.h"
#include "admin/classify_api.h"
#include "admin/resources.h"
#include "admin/views.h"
#include "api/errors.h"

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

json::Writer begin_audit(const request::Router& router, std::string_view action, std::string_view by, int status) {
  json::Writer record = audit::begin_event("admin");
  record.field("by", by)
      .field("action", action)
      .field("status", status)
      .field("config", router.snapshot()->config.version);
  return record;
}

// Refusals too. What was typed for a tenant's name may be anything, so only a target that was found is written.
void audit_action(request::Router& router, const Action& action, std::string_view by, const std::string& body,
                  int status) {
  json::Writer record = begin_audit(router, action.name, by, status);
  if (const auto request = json::Document::parse(body); request && (status == 200 || status >= 500)) {
    record.field("target", request->root()["target"].string().substr(0, kLongestTarget));
    if (const auto weight = request->root()["weight"].number()) record.field("weight", *weight);
  }
  router.audit.record(record.end_object().take());
}

request::Answer call_resource(const Resource& resource, ResourceCall& call) {
  try {
    return resource.answer(call);
  } catch (const Failure& failure) {
    Error error = failure.error();
    if (error.fault == Fault::kBadConfig) error.fault = Fault::kBadInput;  // Settings are read as the file's are.
    return request::error_answer("", error);
  }
}

net::Task<request::Answer> answer_resource(request::Router& router, net::HttpRequest& request, const Resource& resource,
                                           std::string id, std::string by) {
  constexpr size_t kLongestSettings = 64 * kKiB;
  ByteClaim claim(router.buffered);
  Result<std::string> body = co_await request.read_body(claim);
  if (!body) co_return request::error_answer("", body.error());
  if (body->empty()) *body = "{}";
  const auto document = json::Document::parse(*body);
  if (!document || !document->root().is_object() || body->size() > kLongestSettings)
    co_return request::error_answer(
        "", {Fault::kBadInput, "the body cannot be read", "", "send a JSON object of at most 64 KiB"});
  const std::string_view target = request.head().target;
  ResourceCall call{router, std::move(id), target.substr(std::min(target.find('?'), target.size() - 1) + 1),
                    document->root()};
  request::Answer answer;
  const std::function<void()> work = [&] { answer = call_resource(resource, call); };
  co_await net::run_apart(request.loop(), work);
  if (resource.method == "GET") co_return answer;
  json::Writer record = begin_audit(router, resource.name, by, answer.status);
  if (answer.status == 200) record.field("target", call.id).field("settings", *body);
  router.audit.record(record.end_object().take());
  co_return answer;
}

// Each path's methods, each of which is a member of a JSON object.
using Operations = std::map<std::string, std::vector<std::string>>;

void describe(Operations& paths, std::string path, std::string_view method, std::string_view summary,
              std::string_view body) {
  json::Writer out;
  out.key(lower(method)).begin_object().field("summary", summary);
  if (const size_t star = path.find('*'); star != std::string::npos) {
    path.replace(star, 1, "{id}");
    out.key("parameters").raw(R"([{"name":"id","in":"path","required":true,"schema":{"type":"string"}}])");
  }
  if (!body.empty())
    out.key("requestBody").raw(concat(R"({"required":true,"content":{"application/json":{"schema":)", body, "}}}"));
  out.key("responses")
      .raw(
          R"({"200":{"description":"A JSON object"},"default":{"description":"An error, with its cause and remedy in error.message"}})");
  paths[path].push_back(out.end_object().take());
}

}  // namespace

net::Task<request::Answer> answer_admin(request::Router& router, const HostPort& listen, net::HttpRequest& request,
                                        std::string name) {
  const bool posts = request.head().method == "POST";
  const auto view = std::ranges::find(admin_views(), name, &View::name);
  const auto action = std::ranges::find(admin_actions(), name, &Action::name);
  std::string id;
  const Resource* resource = find_resource(request.head().method, name, id);
  const bool operates =
      resource != nullptr ? resource->method != "GET" : posts && action != admin_actions().end() && action->operates;
  const auto snapshot = router.snapshot();
  const Result<std::string> by = authorize(snapshot->config.admin, listen, request.head(), operates);
  if (!by) {
    const Result<std::string> reader = authorize(snapshot->config.admin, listen, request.head(), /*operates=*/false);
    if (operates) {
      json::Writer record = begin_audit(router, resource != nullptr ? resource->name : action->name,
                                        reader ? *reader : "unknown", by.error().fault == Fault::kBadKey ? 401 : 403);
      router.audit.record(record.end_object().take());
    }
    co_return request::error_answer("", by.error());
  }
  if (resource != nullptr) {
    net::Task<request::Answer> answering = answer_resource(router, request, *resource, id, *by);
    co_return co_await answering;
  }
  if (request.head().method == "GET" && name == "openapi.json")
    co_return request::json_answer(200, openapi_description());
  if (request.head().method == "GET" && view != admin_views().end()) {
    json::Writer out;
    view->write(router, out.begin_object());
    co_return request::json_answer(200, out.end_object().take());
  }
  if (find_resource("DELETE", name, id) != nullptr) {
    const Error error{Fault::kWrongMethod, "this route takes only DELETE", "",
                      "GET keys or tenants for the whole list"};
    co_return request::Answer{405, net::HeaderBlock("content-type", "application/json").add("allow", "DELETE"),
                              api::openai_error_body(error)};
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
  Operations paths;
  for (const Resource& resource : admin_resources())
    describe(paths, concat(kAdminApi, resource.path), resource.method, resource.summary,
             resource.method == "POST" ? R"({"type":"object"})" : "");
  for (const View& view : admin_views()) describe(paths, concat(kAdminApi, view.name), "get", view.summary, "");
  for (const Action& action : admin_actions()) {
    describe(paths, concat(kAdminApi, action.name), "post",
             concat(action.summary, action.operates ? " (scope: operate)" : ""),
             R"({"type":"object","required":["target"],"properties":{"target":{"type":"string"}}})");
  }
  for (const std::string_view task : kClassifyTasks) {
    describe(
        paths, concat(kAdminApi, kClassify, task), "post", "Classify, in the shapes of vLLM's Semantic Router",
        task == "batch"
            ? R"({"type":"object","required":["texts"],"properties":{"texts":{"type":"array","items":{"type":"string"}}}})"
            : R"({"type":"object","required":["text"],"properties":{"text":{"type":"string"}}})");
  }
  for (const auto& [path, methods] : paths) out.key(path).raw(concat('{', join(methods, ","), '}'));
  return out.end_object().end_object().take();
}

}  // namespace reckon::admin
