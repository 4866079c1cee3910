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
                                                "sampling_params.extra_args.kv_transfer_params",
                                                "disagg_prefill_dp_rank",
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

void Payload::write_model(const Edits& edits, json::Splice& splice) const {
  const fleet::Model& model = edits.model;
  const bool needs_base = model.is_adapter() && edits.dialect.server.names_adapters_with_base;
  const std::string name = needs_base ? concat(model.facts.parent, ':', model.name()) : model.name();
  if (view_.model != name) splice.set("model", json::quoted(name));
  // This route has no `model` of its own.
  if (needs_base && route_.path == api::kSglangGenerate) {
    splice.set("lora_path", json::quoted(model.name()));
  } else if (!edits.keeps_adapters && !view_.adapters.empty()) {
    splice.remove("lora_path");
  }
}

bool Payload::needs_thinking_type(const Edits& edits) const {
  const config::Family& family = edits.dialect.family;
  return route_.api == api::Api::kMessages && !edits.dialect.server.takes_kwargs_on_messages &&
         edits.reasoning.level < family.levels.size() && edits.reasoning.level &&
         !family.levels[*edits.reasoning.level].kwargs.empty();
}

bool Payload::enables_thinking(const Edits& edits) const {
  return needs_thinking_type(edits) && edits.reasoning.level > 0 && edits.may_enable_thinking;
}

void Payload::write_reasoning(const Edits& edits, json::Splice& splice) const {
  const auto& [level, budget] = edits.reasoning;
  if (!level || !edits.dialect.family.has_switch()) return;
  if (view_.client_reasoning) api::clear_client_reasoning(root(), splice);
  api::write_switch(route_.api, root(), edits.dialect.family.levels[*level], splice);
  if (needs_thinking_type(edits) && (level == 0 || edits.may_enable_thinking))
    api::write_thinking_type(level > 0, view_, splice);
  if (budget > 0) api::write_budget(route_.api, edits.dialect.server, budget, view_, splice);
}

// A hosted API refuses fields that it does not know, so it gets neither the tenant's salt nor the client's.
void Payload::write_separation(const Edits& edits, json::Splice& splice) const {
  const auto& [salt, response_id] = edits.separation;
  if (salt.empty()) return;
  for (const std::string_view path : kSteeringFields) {
    if (json::find(root(), path).exists()) splice.remove(path);
  }
  if (edits.dialect.server.is_hosted) {
    if (root()["cache_salt"].exists()) splice.remove("cache_salt");
    return;
  }
  if (!route_.name.ends_with("tokenize")) splice.set("cache_salt", json::quoted(salt));
  if (!response_id.empty()) splice.set("request_id", json::quoted(response_id));
}

std::vector<std::string_view> Payload::edited(const Edits& edits) {
  const std::string_view bytes = bytes_;
  if (form_model_) {
    const auto begin = static_cast<size_t>(form_model_->data() - bytes.data());
    return {bytes.substr(0, begin), edits.model.name(), bytes.substr(begin + form_model_->size())};
  }
  if (route_.body != api::BodyKind::kJson) return {bytes};
  json::Splice& splice = splice_.emplace(document_);
  write_model(edits, splice);
  write_reasoning(edits, splice);
  if (edits.ask_for_usage) splice.set("stream_options.include_usage", "true");
  write_separation(edits, splice);
  return splice.pieces();
}

}  // namespace reckon::router
