#include "request/flows/cache_check.h"

#include "reasoning/answers.h"
#include "request/flows/answer_comparer.h"

namespace reckon::request {
namespace {

net::Task<> check_hit(Request& request, CallSpec usual, Upstream& upstream, cache::Match match,
                      std::optional<Sample> fresh) {
  usual.purpose = "cache_check";
  usual.is_background = true;
  usual.plan.stay_on_model();
  AnswerComparer comparer(request, usual, upstream);
  if (!fresh) {
    bool has_own_logprobs = false;
    Call call = co_await call_for_sample(request, usual, upstream, /*is_draft=*/false, has_own_logprobs);
    fresh = co_await comparer.read(call);
  }
  if (!fresh || !reasoning::has_answer(fresh->content)) co_return;

  Sample stored;
  api::read_content(request.route().api, match.entry->reply, /*is_stream=*/false, stored.content);
  const Difference difference = co_await comparer.difference(stored, *fresh);
  if (request.is_cancelled() || request.admission->was_forgotten()) co_return;
  const bool is_wrong = difference.differs.value_or(true);
  request.decision.cache.check = is_wrong ? "wrong" : "right";
  request.router.cache_checks.add(request.decision.tenant, match.score, is_wrong);
}

}  // namespace

void check_later(Request& request, CallSpec usual, cache::Match match, std::optional<Sample> fresh) {
  request.decision.cache.check = "dropped";  // Unless it gets further.
  request.background_work = [usual = std::move(usual), match = std::move(match), fresh = std::move(fresh)](
                                Request& own, Upstream& upstream) mutable {
    return check_hit(own, std::move(usual), upstream, std::move(match), std::move(fresh));
  };
}

}  // namespace reckon::request
