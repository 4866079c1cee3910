// Takes a request through an Exchange without sending, counting or remembering it, and says what happened.
#pragma once

#include "request/exchange.h"

namespace reckon::request {

// One JSON object, for an Exchange that has come to a Send or an Answer. `analysis` is of the request's question.
std::string explain(const Exchange& exchange, const Step& step, std::string_view question,
                    const analysis::Analysis* analysis);

// A chat request with this one message.
std::string chat_request(std::string_view text, std::string_view model);
// What the classifier would read of this body, or "".
std::string question_in(std::string_view target, std::string_view body);

}  // namespace reckon::request
