// Whether two answers to a request differ: by their values where that can be told, and otherwise by asking a judge.
#pragma once

#include "request/flows/samples.h"

namespace reckon::request {

struct Difference {
  std::optional<bool> differs;  // Nothing if the judge was unsure, or could not be asked.
  bool was_judged = false;
  double judge_tokens = 0;  // What that cost, in tokens of output.
};

class AnswerComparer {
 public:
  // `usual` is the request's call, made a background one.
  AnswerComparer(Request& request, const CallSpec& usual, Upstream& upstream)
      : request_(request), usual_(usual), upstream_(upstream) {}

  // Nothing if the call failed, or was stopped.
  net::Task<std::optional<Sample>> read(Call& call);
  // Whether `second` gives an answer that `first` does not.
  net::Task<Difference> difference(const Sample& first, const Sample& second);

  // Whether a call went wrong, and was not just stopped or left without capacity.
  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  [[nodiscard]] CallSpec judge_spec(const Sample& first, const Sample& second) const;

  Request& request_;
  const CallSpec& usual_;
  Upstream& upstream_;
  bool has_failed_ = false;
};

}  // namespace reckon::request
