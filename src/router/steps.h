// What an Exchange asks its shell to do next.
#pragma once

#include <variant>
#include <vector>

#include "api/routes.h"
#include "base/clock.h"
#include "fleet/catalog.h"
#include "net/message.h"

namespace reckon::router {

// Call advance() again when woken, or at this time.
struct Wait {
  Instant until;
};

// Send the request to this replica, and report how it goes.
struct Send {
  const fleet::Replica* replica;
  net::HeaderBlock headers;
  std::vector<std::string_view> body;  // Valid until the reply begins or the attempt fails.
};

// Give the client this reply.
struct Answer {
  int status = 0;
  net::HeaderBlock headers;
  std::string body;
};

using Step = std::variant<Wait, Send, Answer>;

Answer json_answer(int status, std::string body);
Answer error_answer(std::string_view target, const Error& error);

// GET /v1/models, or with a name, that model alone.
Result<Answer> models_answer(const fleet::Catalog& catalog, std::string_view name);
Error unknown_model(const fleet::Catalog& catalog, std::string_view name);

}  // namespace reckon::router
