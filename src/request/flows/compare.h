// Asks a request the other way once its client has been answered, and tells the reasoning loop whether the answer
// changed.
#pragma once

#include "request/flows/samples.h"

namespace reckon::request {

// `usual` is the call that prepare() gave, and `known` has the answer that was served, if no other.
void compare_later(Request& request, CallSpec usual, Samples known);

}  // namespace reckon::request
