#include "request/flows/compare.h"

#include "request/flows/answer_comparer.h"

namespace reckon::request {
namespace {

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
    std::optional<Sample> sample = co_await answers_.read(call);
    if (sample) sample->is_draft = is_draft;
    // In shadow mode, the mode that was planned would have been the answer, and the one that was served the extra call.
    const bool was_planned = thinks == own_.plans_to_think() && purpose != "repeat";
    own_.add_extra_tokens(cost_of_extra_call(was_planned ? request_.decision.call() : call.record(),
                                             purpose == "repeat" ? 0 : own_.terms().switch_cost));
    co_return sample;
  }

  // Whether `second`, which had thinking, gives an answer that `first` does not.
  net::Task<Difference> difference(const Sample& first, const Sample& second) {
    const Difference found = co_await answers_.difference(first, second);
    if (found.was_judged) own_.add_extra_tokens(found.judge_tokens);
    co_return found;
  }

  [[nodiscard]] bool has_failed() const { return answers_.has_failed(); }

 private:
  Request& request_;
  const reasoning::LoopRequest& own_;
  CallSpec usual_;
  Upstream& upstream_;
  AnswerComparer answers_{request_, usual_, upstream_};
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
