#include "request/flows/flow.h"

namespace reckon::request {

Flow choose_flow(const Request& /*request*/) { return direct; }

}  // namespace reckon::request
