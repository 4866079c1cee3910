// The calls with which the reasoning loop asks for one answer or the other.
#pragma once

#include "request/upstream.h"

namespace reckon::request {

// One whole answer to the request.
struct Sample {
  api::ReplyContent content;
  double tokens = 0;
  bool is_draft = false;  // It was asked for as a draft is, with log-probabilities where there are any.
};

// The answers that a request has so far.
struct Samples {
  std::optional<Sample> without_thinking;
  std::optional<Sample> with_thinking;
};

Sample sample_of(const api::ReplyContent& content, const CallRecord& call, bool is_draft = false);

// `usual` with another switch, for the same model only.
CallSpec with_switch(CallSpec usual, std::string_view purpose, size_t level);

// Makes the call. A draft also asks for log-probabilities, and again without them if the replica refuses that.
// `has_own_logprobs` is set if the reply has some that the client did not ask for.
net::Task<Call> call_for_sample(Request& request, CallSpec spec, Upstream& upstream, bool is_draft,
                                bool& has_own_logprobs);

// What a call that the client did not get cost, in tokens of output. Nothing if it was stopped before that was known.
std::optional<double> cost_of_extra_call(const CallRecord& call, double prompt_tokens);

}  // namespace reckon::request
