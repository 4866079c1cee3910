// A request's body: read once, and edited afresh for each attempt.
#pragma once

#include "api/passages.h"
#include "base/limits.h"
#include "fleet/catalog.h"
#include "json/splice.h"

namespace reckon::router {

struct ReasoningEdit {
  std::optional<size_t> level;  // Of the family's. Nothing leaves the request's own.
  size_t budget = 0;
};

// What keeps a tenant's request apart from others'. Without a salt there are no tenants.
struct Separation {
  std::string salt;
  std::string response_id{};
};

struct Edits {
  const fleet::Model& model;
  const fleet::Dialect& dialect;
  ReasoningEdit reasoning;
  bool ask_for_usage;
  const Separation& separation;
  bool keeps_adapters;       // The client's `lora_path`, which a forced model or a fallback must not get.
  bool may_enable_thinking;  // By `thinking.type`, where that is the only switch.
};

class Payload {
 public:
  Payload(const api::Route& route, std::string_view content_type, std::string bytes)
      : route_(route), content_type_(content_type), bytes_(std::move(bytes)) {}
  Payload(const Payload&) = delete;
  Payload& operator=(const Payload&) = delete;

  std::optional<Error> read(const Limits& limits);
  [[nodiscard]] std::unique_ptr<Payload> with_bytes(std::string bytes) const {  // It and the next are yet to be read.
    return std::make_unique<Payload>(route_, content_type_, std::move(bytes));
  }
  [[nodiscard]] std::unique_ptr<Payload> with_system_prompt(std::string_view text) const;

  [[nodiscard]] const api::Route& route() const { return route_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] json::Value root() const { return document_.root(); }
  [[nodiscard]] api::Passages passages() const;

  [[nodiscard]] const api::View& view() const { return view_; }
  [[nodiscard]] size_t size() const { return bytes_.size(); }

  // With what was made of it, which for a body of many tiny values is several times its size.
  [[nodiscard]] size_t held_bytes() const {
    return size() + document_.index_bytes() + view_.segments.size() * sizeof(api::Segment);
  }

  // Whether the edits write `thinking.type: enabled`, which SGLang refuses if it has no reasoning parser.
  [[nodiscard]] bool enables_thinking(const Edits& edits) const;

  // The pieces are valid until the next call.
  std::vector<std::string_view> edited(const Edits& edits);
  [[nodiscard]] json::Splice::Summary last_edits() const {
    return splice_ ? splice_->summary() : json::Splice::Summary();
  }

 private:
  [[nodiscard]] bool needs_thinking_type(const Edits& edits) const;
  void write_model(const Edits& edits, json::Splice& splice) const;
  void write_reasoning(const Edits& edits, json::Splice& splice) const;
  void write_separation(const Edits& edits, json::Splice& splice) const;

  const api::Route& route_;
  std::string content_type_;
  std::string bytes_;
  json::Document document_;
  std::optional<std::string_view> form_model_;
  api::View view_;
  std::optional<json::Splice> splice_;
};

}  // namespace reckon::router
