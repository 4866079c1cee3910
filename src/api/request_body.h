// A request's body, parsed once. It never changes: an edit makes a new one.
#pragma once

#include <memory>

#include "api/message_texts.h"
#include "base/limits.h"
#include "json/splice.h"

namespace reckon::api {

// Members of a body to set, or to remove where there is no value.
using BodyChanges = json::Splice::Summary;

class RequestBody {
 public:
  RequestBody(const Route& route, std::string_view content_type, std::string bytes)
      : route_(route), content_type_(content_type), bytes_(std::move(bytes)) {}
  RequestBody(const RequestBody&) = delete;
  RequestBody& operator=(const RequestBody&) = delete;

  std::optional<Error> parse(const Limits& limits);

  // What these two return has yet to be parsed.
  [[nodiscard]] std::unique_ptr<RequestBody> with_bytes(std::string bytes) const {
    return std::make_unique<RequestBody>(route_, content_type_, std::move(bytes));
  }
  [[nodiscard]] std::unique_ptr<RequestBody> with_system_prompt(std::string_view text) const;

  [[nodiscard]] const Route& route() const { return route_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] size_t size() const { return bytes_.size(); }
  [[nodiscard]] const json::Document& document() const { return document_; }
  [[nodiscard]] json::Value root() const { return document_.root(); }
  [[nodiscard]] std::optional<std::string_view> form_model() const { return form_model_; }  // A part of bytes().
  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] MessageTexts texts() const;

  // With what parsing made of it, which for a body of many tiny values is several times its size.
  [[nodiscard]] size_t held_bytes() const {
    return size() + document_.index_bytes() + view_.segments.size() * sizeof(Segment);
  }

 private:
  const Route& route_;
  std::string content_type_;
  std::string bytes_;
  json::Document document_;
  std::optional<std::string_view> form_model_;
  View view_;
};

}  // namespace reckon::api
