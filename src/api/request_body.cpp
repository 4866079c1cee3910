#include "api/request_body.h"

#include "api/form.h"
#include "api/system_prompt.h"

namespace reckon::api {

std::optional<Error> RequestBody::parse(const Limits& limits) {
  if (route_.body == BodyKind::kForm) {
    for (const std::string_view model : find_form_fields(content_type_, bytes_, "model")) form_model_ = model;
    view_.model = form_model_.value_or("");
  }
  if (route_.body != BodyKind::kJson) return std::nullopt;
  auto document = json::Document::parse(bytes_, {limits.nesting, limits.json_values});
  if (!document) return document.error();
  document_ = std::move(*document);
  auto view = read_view(route_, document_.root());
  if (!view) return view.error();
  view_ = std::move(*view);
  return std::nullopt;
}

std::unique_ptr<RequestBody> RequestBody::with_system_prompt(std::string_view text) const {
  json::Splice splice(document_);
  prepend_system(route_.api, root(), text, splice);
  return with_bytes(splice.text());
}

MessageTexts RequestBody::texts() const {
  return route_.body == BodyKind::kForm ? find_form_texts(content_type_, bytes_) : find_message_texts(root());
}

}  // namespace reckon::api
