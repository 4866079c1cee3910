#include "router/payload.h"

#include "api/form.h"
#include "api/reasoning_fields.h"
#include "api/system_prompt.h"
#include "json/writer.h"

namespace reckon::router {
namespace {

// With these, a client could jump the queue, choose a rank or a peer, or reach into another's slot.
constexpr std::string_view kSteeringFields[] = {"priority",
                                                "data_parallel_rank",
                                                "routed_dp_rank",
                                                "kv_transfer_params",
                                                "vllm_xargs.kv_transfer_params",
                                                "vllm_xargs.kv_cache_report_mode",
                                                "bootstrap_host",
                                                "bootstrap_port",
                                                "bootstrap_room",
                                                "id_slot"};

}  // namespace

std::optional<Error> Payload::read(const Limits& limits) {
  if (route_.body == api::BodyKind::kForm) {
    for (const std::string_view model : api::find_form_fields(content_type_, bytes_, "model")) form_model_ = model;
    view_.model = form_model_.value_or("");
  }
  if (route_.body != api::BodyKind::kJson) return std::nullopt;
  auto document = json::Document::parse(bytes_, {limits.nesting, limits.json_values});
  if (!document) return document.error();
  document_ = std::move(*document);
  auto view = api::read_view(route_, document_.root());
  if (!view) return view.error();
  view_ = std::move(*view);
  return std::nullopt;
}

std::unique_ptr<Payload> Payload::with_system_prompt(std::string_view text) const {
  json::Splice splice(document_);
  api::prepend_system(route_.api, root(), text, splice);
  return with_bytes(splice.text());
}

api::Passages Payload::passages() const {
  return route_.body == api::BodyKind::kForm ? api::find_form_passages(content_type_, bytes_)
                                             : api::find_passages(root());
}

std::vector<std::string_view> Payload::edited(const Edits& edits) {
  const std::string_view bytes = bytes_;
  if (form_model_) {
    const auto begin = static_cast<size_t>(form_model_->data() - bytes.data());
    return {bytes.substr(0, begin), edits.model, bytes.substr(begin + form_model_->size())};
  }
  if (route_.body != api::BodyKind::kJson) return {bytes};
  json::Splice& splice = splice_.emplace(document_);
  if (view_.model != edits.model) splice.set("model", json::quoted(edits.model));
  if (edits.reasoning.setting != nullptr) {
    if (view_.client_reasoning) api::clear_client_reasoning(document_.root(), splice);
    api::write_switch(route_.api, root(), *edits.reasoning.setting, splice);
    if (edits.reasoning.budget > 0) splice.set(edits.reasoning.budget_field, concat(edits.reasoning.budget));
  }
  if (edits.ask_for_usage) splice.set("stream_options.include_usage", "true");
  if (edits.separation.salt.empty()) return splice.pieces();
  for (const std::string_view path : kSteeringFields) {
    if (json::find(root(), path).exists()) splice.remove(path);
  }
  if (!route_.name.ends_with("tokenize")) splice.set("cache_salt", json::quoted(edits.separation.salt));
  if (!edits.separation.response_id.empty()) splice.set("request_id", json::quoted(edits.separation.response_id));
  return splice.pieces();
}

}  // namespace reckon::router
