// Who may use the admin API.
#pragma once

#include "config/config.h"
#include "net/message.h"

namespace reckon::admin {

// The token's name, or "local" where none is needed. `listen` is where the admin port really is.
Result<std::string> authorize(const config::Admin& admin, const HostPort& listen, const net::Head& head, bool operates);

}  // namespace reckon::admin
