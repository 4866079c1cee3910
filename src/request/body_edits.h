// The client's body as one replica gets it. The edits are made afresh for each attempt, since servers differ.
#pragma once

#include "api/request_body.h"
#include "base/text.h"
#include "fleet/catalog.h"
#include "json/splice.h"
#include "reasoning/choice.h"
#include "tenants/cache_scope.h"

namespace reckon::request {

struct Edits {
  const fleet::Model& model;
  const fleet::Dialect& dialect;
  reasoning::Switch reasoning;
  bool ask_for_usage;
  const tenants::CacheScope& cache_scope;
  bool keeps_adapters;       // The client's `lora_path`, which a forced model or a fallback must not get.
  bool may_enable_thinking;  // By `thinking.type`, where that is the only switch.
  std::optional<config::Priority> priority;  // If the server is to be told one.
  bool asks_for_token_ids;
  std::array<const api::BodyChanges*, 2> last;  // The call's own changes, and then the attempt's.
  bool is_by_alias = false;
};

class EditedBody {
 public:
  // The body and the model must outlast it.
  EditedBody(const api::RequestBody& body, const Edits& edits);
  EditedBody(const EditedBody&) = delete;
  EditedBody& operator=(const EditedBody&) = delete;

  [[nodiscard]] std::span<const std::string_view> pieces() const { return pieces_; }
  [[nodiscard]] std::string text() const { return join(pieces_, ""); }
  [[nodiscard]] json::Splice::Summary summary() const { return splice_ ? splice_->summary() : json::Splice::Summary(); }

  // Whether the edits wrote `thinking.type: enabled`, which SGLang refuses if it has no reasoning parser.
  [[nodiscard]] bool enables_thinking() const { return enables_thinking_; }

 private:
  void write_model(const api::RequestBody& body, const Edits& edits);
  void fit_output_limit(const api::RequestBody& body, const Edits& edits);
  void write_reasoning(const api::RequestBody& body, const Edits& edits);
  void write_scheduling(const api::RequestBody& body, const Edits& edits);
  void write_cache_scope(const api::RequestBody& body, const Edits& edits);

  std::optional<json::Splice> splice_;
  std::vector<std::string_view> pieces_;
  bool enables_thinking_ = false;
};

}  // namespace reckon::request
