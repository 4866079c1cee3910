#include "request/flows/answer_comparer.h"

#include "reasoning/answers.h"
#include "reasoning/judge.h"
#include "request/reply_reader.h"

namespace reckon::request {
namespace {

// A judge reads the question, so it must be a model that the request itself could have gone to.
const fleet::Model& judge_for(const Request& request, const CallSpec& usual) {
  const fleet::Model* named = request.catalog_in(*usual.snapshot).find(request.config().reasoning.judge.name);
  const bool is_routed_by_rule = request.rule != nullptr && !request.rule->model.name.empty();
  return named != nullptr && !is_routed_by_rule ? *named : usual.plan.model();
}

}  // namespace

net::Task<std::optional<Sample>> AnswerComparer::read(Call& call) {
  ReplyReader reader;
  for (bool is_last = !call.has_succeeded(); !is_last;) {
    const ReplyEvent event = co_await call.next();
    reader.add(event);
    is_last = event.is_last;
  }
  call.stop();
  const Outcome outcome = call.record().outcome;
  has_failed_ =
      has_failed_ || (reader.content() == nullptr && outcome != Outcome::kStopped && outcome != Outcome::kRefused);
  if (reader.content() == nullptr) co_return std::nullopt;
  co_return sample_of(*reader.content(), call.record());
}

net::Task<Difference> AnswerComparer::difference(const Sample& first, const Sample& second) {
  if (!reasoning::has_answer(second.content)) co_return Difference{false};
  if (!reasoning::has_answer(first.content)) co_return Difference{true};
  const reasoning::Agreement agreement = reasoning::compare_answers(first.content, second.content);
  if (agreement != reasoning::Agreement::kNeedsJudge)
    co_return Difference{agreement == reasoning::Agreement::kDifferent};

  CallSpec spec = judge_spec(first, second);
  Call call = co_await upstream_.call(std::move(spec));
  const std::optional<Sample> verdict = co_await read(call);
  const auto prompt_tokens = static_cast<double>(call.record().usage.input.value_or(0));
  Difference found{.was_judged = true, .judge_tokens = cost_of_extra_call(call.record(), prompt_tokens).value_or(0)};
  if (const std::optional<bool> is_same = verdict ? reasoning::read_verdict(verdict->content) : std::nullopt)
    found.differs = !*is_same;
  co_return found;
}

CallSpec AnswerComparer::judge_spec(const Sample& first, const Sample& second) const {
  const fleet::Model& judge = judge_for(request_, usual_);
  CallSpec spec = with_switch(usual_, "judge", 0);
  if (&judge != &usual_.plan.model()) {
    spec.plan = FailoverPlan::make(request_.catalog_in(*usual_.snapshot), {.model = judge.name()}).or_throw();
    spec.plan.stay_on_model();
    spec.replica.reset();
  }
  const std::string question = api::read_conversation(request_.body->view()).question;
  auto body =
      std::make_shared<api::RequestBody>(*api::match_route("POST", "/v1/chat/completions")->route, "application/json",
                                         reasoning::judge_request(judge.family, question, first.content, second.content,
                                                                  request_.body->root()["cache_salt"]));
  if (const auto error = body->parse({})) throw Failure(*error);
  spec.body = std::move(body);
  return spec;
}

}  // namespace reckon::request
