// A request's body: read once, and edited afresh for each attempt.
#pragma once

#include "api/passages.h"
#include "base/limits.h"
#include "config/families.h"
#include "json/splice.h"

namespace reckon::router {

struct Edits {
  const std::string& model;
  const config::Switch* reasoning;  // Null leaves the request's own.
  bool ask_for_usage;
};

class Payload {
 public:
  Payload(const api::Route& route, std::string_view content_type, std::string bytes)
      : route_(route), content_type_(content_type), bytes_(std::move(bytes)) {}
  Payload(const Payload&) = delete;
  Payload& operator=(const Payload&) = delete;

  std::optional<Error> read(const Limits& limits);
  [[nodiscard]] std::shared_ptr<Payload> with_bytes(std::string bytes) const {
    return std::make_shared<Payload>(route_, content_type_, std::move(bytes));
  }

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] json::Value root() const { return document_.root(); }
  [[nodiscard]] api::Passages passages() const;

  [[nodiscard]] const api::View& view() const { return view_; }
  [[nodiscard]] size_t size() const { return bytes_.size(); }

  // With what was made of it, which for a body of many tiny values is several times its size.
  [[nodiscard]] size_t held_bytes() const {
    return size() + document_.index_bytes() + view_.segments.size() * sizeof(api::Segment);
  }

  // The pieces are valid until the next call.
  std::vector<std::string_view> edited(const Edits& edits);

 private:
  const api::Route& route_;
  std::string content_type_;
  std::string bytes_;
  json::Document document_;
  std::optional<std::string_view> form_model_;
  api::View view_;
  std::optional<json::Splice> splice_;
};

}  // namespace reckon::router
