#include "request/body_edits.h"

#include "api/reasoning_fields.h"
#include "json/writer.h"

namespace reckon::request {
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

EditedBody::EditedBody(const api::RequestBody& body, const Edits& edits) {
  const std::string_view bytes = body.bytes();
  if (const auto model = body.form_model()) {
    const auto begin = static_cast<size_t>(model->data() - bytes.data());
    pieces_ = {bytes.substr(0, begin), edits.model.name(), bytes.substr(begin + model->size())};
  } else if (body.route().body != api::BodyKind::kJson) {
    pieces_ = {bytes};
  } else {
    splice_.emplace(body.document());
    write_model(body, edits);
    fit_output_limit(body, edits);
    write_reasoning(body, edits);
    if (edits.ask_for_usage) splice_->set("stream_options.include_usage", "true");
    if (edits.asks_for_token_ids && edits.dialect.server.is_vllm()) splice_->set("return_token_ids", "true");
    write_scheduling(body, edits);
    write_cache_scope(body, edits);
    for (const api::BodyChanges* changes : edits.last) splice_->apply(*changes);
    pieces_ = splice_->pieces();
  }
}

void EditedBody::write_model(const api::RequestBody& body, const Edits& edits) {
  const fleet::Model& model = edits.model;
  const bool needs_base = model.is_adapter() && edits.dialect.server.names_adapters_with_base;
  const std::string name = needs_base ? concat(model.facts.parent, ':', model.name()) : model.name();
  if (body.view().model != name) splice_->set("model", json::quoted(name));
  // This route has no `model` of its own.
  if (needs_base && body.route().path == api::kSglangGenerate) {
    splice_->set("lora_path", json::quoted(model.name()));
  } else if (!edits.keeps_adapters && !body.view().adapters.empty()) {
    splice_->remove("lora_path");
  }
}

// A client that knows the model by an alias has another model's context in mind, and a server refuses a limit on the
// output that does not fit. The prompt's length is only an estimate. One that leaves little room is better refused, so
// that the agent shortens it.
void EditedBody::fit_output_limit(const api::RequestBody& body, const Edits& edits) {
  const std::optional<int64_t> context = edits.model.facts.context;
  if (!edits.is_by_alias || !context) return;
  const int64_t room = std::max(*context - static_cast<int64_t>(body.view().prompt_tokens) * 9 / 8, *context / 8);
  for (const std::string_view field : {"max_tokens", "max_output_tokens", "max_completion_tokens"}) {
    if (body.root()[field].integer() > room) splice_->set(field, concat(room));
  }
}

void EditedBody::write_reasoning(const api::RequestBody& body, const Edits& edits) {
  const auto& [level, budget] = edits.reasoning;
  const auto& [server, family, key] = edits.dialect;
  if (!level || !family.has_switch()) return;
  const api::Api api = body.route().api;
  if (body.view().client_reasoning) api::clear_client_reasoning(body.root(), *splice_);
  api::write_switch(api, body.root(), family.levels[*level], *splice_);
  if (api == api::Api::kMessages && !server.takes_kwargs_on_messages && !family.levels[*level].kwargs.empty()) {
    enables_thinking_ = level > 0 && edits.may_enable_thinking;
    if (level == 0 || enables_thinking_) api::write_thinking_type(enables_thinking_, body.view(), *splice_);
  }
  if (budget > 0) api::write_budget(api, server, budget, body.view(), *splice_);
}

void EditedBody::write_scheduling(const api::RequestBody& body, const Edits& edits) {
  if (!edits.cache_scope.salt.empty() || edits.model.is_disaggregated) {
    for (const std::string_view path : kSteeringFields) {
      if (json::find(body.root(), path).exists()) splice_->remove(path);
    }
  }
  // SGLang serves the highest number first. vLLM is told in a header.
  if (edits.priority && edits.dialect.server.is_sglang())
    splice_->set("priority", concat(1 - static_cast<int>(*edits.priority)));
}

// A hosted API refuses fields that it does not know, so it gets neither the tenant's salt nor the client's.
void EditedBody::write_cache_scope(const api::RequestBody& body, const Edits& edits) {
  const auto& [salt, response_id] = edits.cache_scope;
  if (salt.empty()) return;
  if (edits.dialect.server.is_hosted) {
    if (body.root()["cache_salt"].exists()) splice_->remove("cache_salt");
    return;
  }
  if (!body.route().name.ends_with("tokenize")) splice_->set("cache_salt", json::quoted(salt));
  if (!response_id.empty() && body.route().api == api::Api::kResponses)
    splice_->set("request_id", json::quoted(response_id));
}

}  // namespace reckon::request
