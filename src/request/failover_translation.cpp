// The part of Failover that asks a model in another API than the client's.
#include "net/request.h"
#include "request/failover.h"
#include "request/steps/read.h"
#include "request/translating_connection.h"

namespace reckon::request {

bool Failover::needs_translating() const {
  const fleet::Model& model = spec_.plan.model();
  return !model.apis.empty() && !translation_ && !model.dialects.empty() &&
         api::api_to_send(body().route(), model.apis) != body().route().api;
}

net::Task<std::optional<Error>> Failover::translate() {
  const fleet::Model& model = spec_.plan.model();
  const fleet::Dialect& any = *model.dialects.begin()->second;
  std::optional<Result<api::Translation>> made;
  const std::function<void()> make = [&] {
    made = api::translate_request(body(), api::api_to_send(body().route(), model.apis), any.server, any.family);
  };
  if (is_slow_to_edit(request_, body().size())) {
    co_await request_.executor.offload(make);
  } else {
    make();
  }
  // The request itself is sound, and can be served once its own model is back.
  if (!*made && spec_.plan.has_fallen_back())
    co_return Error{Fault::kNoCapacity, "only a fallback is available, and " + made->error().what, "",
                    "try again later"};
  if (!*made) co_return made->error();
  translation_claim_ = std::make_unique<ByteClaim>(request_.buffer());
  if (!translation_claim_->resize((*made)->body->held_bytes())) co_return net::memory_is_full();
  translation_ = std::make_unique<api::Translation>(std::move(**made));
  co_return std::nullopt;
}

// Where Reckon has made no choice, the client's own has to be put in the terms of the other API.
reasoning::Switch Failover::switch_to_write() const {
  if (switch_.level || !translation_ || !translation_->thinks || !dialect().family.has_switch()) return switch_;
  if (!*translation_->thinks) return reasoning::Switch::off();
  const config::Family& family = dialect().family;
  if (family.restricts_sampling && sent_body().view().changes_sampling) return switch_;
  const auto level = std::ranges::find(family.levels, translation_->effort, &config::Switch::effort);
  if (!translation_->effort.empty() && level != family.levels.end())
    return {static_cast<size_t>(level - family.levels.begin())};
  return {family.top_level(), spec_.plan.model().sets_budget ? translation_->thinking_budget : 0};
}

// A proxy cannot carry a translated call, whose reply has to be rewritten from its head on.
std::unique_ptr<Connection> Failover::new_connection(Transport& transport) const {
  std::unique_ptr<Connection> connection = transport.new_connection(spec_.is_relayed && !translates());
  if (!translates()) return connection;
  api::ReplyTerms terms = api::reply_terms_of(body());
  terms.shows_usage = terms.shows_usage || asks_for_usage();
  terms.tools = translation_->tools;
  terms.id = request_.admission->cache_scope().response_id;
  return std::make_unique<TranslatingConnection>(std::move(connection), sent_body().route(), terms, request_.buffer());
}

}  // namespace reckon::request
