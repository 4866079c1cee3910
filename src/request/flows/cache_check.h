// Checks a similar hit once its client has been answered: it compares the stored answer with the model's own.
#pragma once

#include "cache/similar.h"
#include "request/flows/samples.h"

namespace reckon::request {

// `fresh` is the model's answer to this request, if it has given one. Otherwise it is asked.
void check_later(Request& request, CallSpec usual, cache::Match match, std::optional<Sample> fresh);

}  // namespace reckon::request
