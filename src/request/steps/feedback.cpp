#include "request/steps/feedback.h"

namespace reckon::request {

Answer take_feedback(Request& request, std::string_view body) {
  constexpr size_t kLongestFeedback = 64 * kKiB;
  const auto document = json::Document::parse(body.size() <= kLongestFeedback ? body : "");
  const json::Value root = document ? document->root() : json::Value();
  if (!root["request_id"].is_string() || (!root["correct"].is_true() && !root["correct"].is_false())) {
    return request.refuse({Fault::kBadInput, "the feedback cannot be read",
                           "it must be JSON of at most 64 KiB, with a request's id and a grade",
                           R"(send {"request_id": "the reply's x-request-id", "correct": true})"});
  }
  auto& grades = request.router.reasoning.grades;
  const auto grade = grades.find(grades.key(SaltedTenant(request.decision.tenant), root["request_id"].string()));
  if (!grade && !request.config().reasoning.max_loss)
    return request.refuse({Fault::kNotFound, "no request is remembered for feedback", "the reasoning loop is off",
                           "set reasoning.max_loss"});
  if (!grade) {
    return request.refuse({Fault::kNotFound, "there is no such request",
                           "this router has not served it lately for this key's tenant",
                           "send the reply's x-request-id, to the router that gave it"});
  }
  if (*grade) (*grade)->set_grade(root["correct"].is_true());
  request.router.metrics.count_feedback(root["correct"].is_true());
  request.decision.outcome = Outcome::kAnswered;
  return {204};
}

}  // namespace reckon::request
