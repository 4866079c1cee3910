#include "router/payload.h"

#include "api/form.h"
#include "api/reasoning_fields.h"
#include "json/writer.h"

namespace reckon::router {

std::optional<Error> Payload::read(const api::Route& route, std::string_view content_type, const Limits& limits) {
  if (route.body == api::BodyKind::kForm) {
    form_model_ = api::find_form_model(content_type, bytes_);
    view_.model = form_model_.value_or("");
  }
  if (route.body != api::BodyKind::kJson) return std::nullopt;
  auto document = json::Document::parse(bytes_, {limits.nesting, limits.json_values});
  if (!document) return document.error();
  document_ = std::move(*document);
  auto view = api::read_view(route, document_.root());
  if (!view) return view.error();
  view_ = std::move(*view);
  return std::nullopt;
}

std::vector<std::string_view> Payload::edited(const api::Route& route, const Edits& edits) {
  const std::string_view bytes = bytes_;
  if (form_model_) {
    const auto begin = static_cast<size_t>(form_model_->data() - bytes.data());
    return {bytes.substr(0, begin), edits.model, bytes.substr(begin + form_model_->size())};
  }
  if (route.body != api::BodyKind::kJson) return {bytes};
  json::Splice& splice = splice_.emplace(document_);
  if (view_.model != edits.model) splice.set("model", json::quoted(edits.model));
  if (edits.reasoning != nullptr) {
    if (view_.client_reasoning) api::clear_client_reasoning(document_.root(), splice);
    api::write_switch(route.api, *edits.reasoning, splice);
  }
  if (edits.ask_for_usage) splice.set("stream_options.include_usage", "true");
  return splice.pieces();
}

}  // namespace reckon::router
