#include "request/answers.h"

#include "api/errors.h"
#include "json/writer.h"

namespace reckon::request {
namespace {

void write_model(json::Writer& out, const fleet::Listed& facts) {
  out.begin_object().field("id", facts.name).field("object", "model").field("created", 0).field("owned_by", "reckon");
  if (!facts.parent.empty()) out.field("parent", facts.parent);
  if (facts.context) out.field("max_model_len", *facts.context);
  out.end_object();
}

}  // namespace

Answer json_answer(int status, std::string body) {
  return {status, {"content-type", "application/json"}, std::move(body)};
}

Answer error_answer(std::string_view target, const Error& error) {
  Answer answer = json_answer(api::status_of(error.fault), api::error_body(api::error_style(target), error));
  if (error.fault == Fault::kNoCapacity) answer.headers.add("retry-after", "1");
  if (error.fault == Fault::kBadKey) answer.headers.add("www-authenticate", "Bearer");
  if (error.fault == Fault::kWrongMethod) answer.headers.add("allow", api::allowed_methods(target));
  return answer;
}

Error no_such_response() {
  return {Fault::kNotFound, "there is no such response", "", "use the id of one that this key's tenant has stored"};
}

Error client_left() { return {Fault::kBadInput, "the request was given up", "its client left", "send it again"}; }

Error unknown_model(const fleet::Catalog& catalog, std::string_view name) {
  if (catalog.models().empty()) {
    return {Fault::kNoCapacity, "no model is known yet", "no backend that this key may use has answered /v1/models",
            "start the backend, or check its address in Reckon's log"};
  }
  std::vector<std::string> names{std::string(config::kAutoModel)};
  for (const fleet::Model& model : catalog.models()) names.push_back(model.name());
  const auto close = nearest(name, names);
  return {Fault::kNotFound, concat("the model ", quote(name), " does not exist"), "",
          close ? "use " + quote(*close) : "use \"auto\" or a name from /v1/models"};
}

Result<Answer> models_answer(const fleet::Catalog& catalog, std::string_view name) {
  if (catalog.models().empty()) return unknown_model(catalog, name);
  std::vector<fleet::Listed> all;
  for (const fleet::Model& model : catalog.models()) all.push_back(model.facts);
  for (const fleet::Model& model : catalog.models()) {
    for (const std::string& alias : model.aliases) {
      if (alias.find('*') == std::string::npos && std::ranges::count(all, alias, &fleet::Listed::name) == 0)
        all.push_back({.name = alias, .context = model.facts.context});
    }
  }
  if (catalog.find(config::kAutoModel) == nullptr)
    all.push_back({.name = std::string(config::kAutoModel), .context = all[0].context});
  json::Writer out;
  if (name.empty()) {
    out.begin_object().field("object", "list").key("data").begin_array();
    for (const fleet::Listed& facts : all) write_model(out, facts);
    return json_answer(200, out.end_array().end_object().take());
  }
  const auto found = std::ranges::find(all, name, &fleet::Listed::name);
  const fleet::Model* aliased = catalog.find_by_alias(name);
  if (found == all.end() && aliased == nullptr) return unknown_model(catalog, name);
  write_model(
      out, found != all.end() ? *found : fleet::Listed{.name = std::string(name), .context = aliased->facts.context});
  return json_answer(200, out.take());
}

}  // namespace reckon::request
