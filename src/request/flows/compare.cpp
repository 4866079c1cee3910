#include "request/flows/compare.h"

#include "reasoning/answers.h"
#include "reasoning/judge.h"
#include "request/reply_reader.h"

namespace reckon::request {
namespace {

struct Difference {
  std::optional<bool> differs;  // Nothing if the judge was unsure, or could not be asked.
  bool was_judged = false;
};

// A judge reads the question, so it must be a model that the request itself could have gone to.
const fleet::Model& judge_for(const Request& request, const CallSpec& usual) {
  const fleet::Model* named = request.catalog_in(*usual.snapshot).find(request.config().reasoning.judge.name);
  const bool is_routed_by_rule = request.rule != nullptr && !request.rule->model.name.empty();
  return named != nullptr && !is_routed_by_rule ? *named : usual.plan.model();
}

class Comparer {
 public:
  Comparer(Request& request, CallSpec usual, Upstream& upstream)
      : request_(request), own_(*request.reasoning->in_loop()), usual_(std::move(usual)), upstream_(upstream) {
    usual_.is_background = true;
    usual_.replica = request.decision.call().replica_id;
  }

  // Nothing if the call failed, or was stopped.
  net::Task<std::optional<Sample>> ask(std::string_view purpose, bool thinks) {
    const bool is_draft = !thinks && own_.terms().may_draft;
    CallSpec spec = with_switch(usual_, purpose, thinks ? reasoning::thinking_level(usual_.plan.model().family) : 0);
    bool has_own_logprobs = false;
    Call call = co_await call_for_sample(request_, std::move(spec), upstream_, is_draft, has_own_logprobs);
    std::optional<Sample> sample = co_await read(call);
    if (sample) sample->is_draft = is_draft;
    // In shadow mode, the mode that was planned would have been the answer, and the one that was served the extra call.
    const bool was_planned = thinks == own_.plans_to_think() && purpose != "repeat";
    own_.add_extra_tokens(cost_of_extra_call(was_planned ? request_.decision.call() : call.record(),
                                             purpose == "repeat" ? 0 : own_.terms().switch_cost));
    co_return sample;
  }

  // Whether `second`, which had thinking, gives an answer that `first` does not.
  net::Task<Difference> difference(const Sample& first, const Sample& second) {
    if (!reasoning::has_answer(second.content)) co_return Difference{false};
    if (!reasoning::has_answer(first.content)) co_return Difference{true};
    const reasoning::Agreement agreement = reasoning::compare_answers(first.content, second.content);
    if (agreement != reasoning::Agreement::kNeedsJudge)
      co_return Difference{agreement == reasoning::Agreement::kDifferent};

    CallSpec spec = judge_spec(first, second);
    Call call = co_await upstream_.call(std::move(spec));
    const std::optional<Sample> verdict = co_await read(call);
    own_.add_extra_tokens(
        cost_of_extra_call(call.record(), static_cast<double>(call.record().usage.input.value_or(0))).value_or(0));
    Difference found{.was_judged = true};
    if (const std::optional<bool> is_same = verdict ? reasoning::read_verdict(verdict->content) : std::nullopt)
      found.differs = !*is_same;
    co_return found;
  }

  // Whether a call went wrong, and was not just stopped or left without capacity.
  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  net::Task<std::optional<Sample>> read(Call& call) {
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

  [[nodiscard]] CallSpec judge_spec(const Sample& first, const Sample& second) const {
    const fleet::Model& judge = judge_for(request_, usual_);
    CallSpec spec = with_switch(usual_, "judge", 0);
    if (&judge != &usual_.plan.model()) {
      spec.plan = FailoverPlan::make(request_.catalog_in(*usual_.snapshot), {.model = judge.name()}).or_throw();
      spec.plan.stay_on_model();
      spec.replica.reset();
    }
    const std::string question = api::read_conversation(request_.body->view()).question;
    auto body = std::make_shared<api::RequestBody>(
        *api::match_route("POST", "/v1/chat/completions")->route, "application/json",
        reasoning::judge_request(judge.family, question, first.content, second.content,
                                 request_.body->root()["cache_salt"]));
    if (const auto error = body->parse({})) throw Failure(*error);
    spec.body = std::move(body);
    return spec;
  }

  Request& request_;
  const reasoning::LoopRequest& own_;
  CallSpec usual_;
  Upstream& upstream_;
  bool has_failed_ = false;
};

net::Task<> compare(Request& request, CallSpec usual, Upstream& upstream, Samples samples) {
  const reasoning::LoopRequest& own = *request.reasoning->in_loop();
  const bool served_thinking = samples.with_thinking.has_value();
  std::optional<Sample>& without = samples.without_thinking;
  std::optional<Sample>& with = samples.with_thinking;
  Comparer comparer(request, std::move(usual), upstream);
  if (!with) with = co_await comparer.ask("compare", true);
  if (!without) without = co_await comparer.ask("compare", false);
  if (!with || !without) {
    if (comparer.has_failed()) request.decision.comparison = "failed";
    co_return;
  }

  // What a judge is unsure of counts against skipping: as a change here, and as none by chance below.
  const Difference change = co_await comparer.difference(*without, *with);
  reasoning::Comparison comparison{.changed = change.differs.value_or(true),
                                   .was_judged = change.was_judged,
                                   .tokens_without = without->tokens,
                                   .tokens_with = with->tokens};
  if (without->is_draft) comparison.draft = reasoning::DraftFeatures::of(without->content);
  std::optional<Sample> again;
  if (own.plan().repeats) again = co_await comparer.ask("repeat", true);
  if (again) {
    const Difference by_chance = co_await comparer.difference(*again, *with);
    comparison.changed_by_chance = by_chance.differs.value_or(false);
  }
  request.decision.comparison = comparison.changed ? "changed" : "same";
  if (!request.admission->was_forgotten())
    own.add_comparison(std::move(comparison), served_thinking, request.router.reasoning.comparisons);
}

}  // namespace

void compare_later(Request& request, CallSpec usual, Samples known) {
  request.decision.comparison = "dropped";  // Unless it gets further.
  request.background_work = [usual = std::move(usual), known = std::move(known)](Request& own,
                                                                                 Upstream& upstream) mutable {
    return compare(own, std::move(usual), upstream, std::move(known));
  };
}

}  // namespace reckon::request
