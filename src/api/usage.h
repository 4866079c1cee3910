#pragma once

#include "decision/decision.h"
#include "json/document.h"

namespace reckon::api {

// From a usage object in any API's names. Later figures are totals, so they replace earlier ones.
void read_usage(json::Value usage, Usage& into);

// From a reply or an event of a route whose form is not known, wherever it keeps its usage.
void read_reported_usage(json::Value reply, Usage& into);

}  // namespace reckon::api
