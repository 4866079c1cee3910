// What an Exchange asks its shell to do next.
#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "api/routes.h"
#include "base/clock.h"
#include "fleet/catalog.h"
#include "net/message.h"

namespace reckon::request {

// Call advance() again when woken, or at this time.
struct Wait {
  Instant until;
};

// Send the request to this replica, and report how it goes.
struct Send {
  const fleet::Replica* replica;
  net::HeaderBlock headers;
  std::vector<std::string_view> body;  // Valid until the reply begins or the attempt fails.
  std::string_view model;
  std::vector<const fleet::Replica*> fallbacks{};  // As many as the Arrival asks for. They can take the same request.
};

// Give the client this reply.
struct Answer {
  int status = 0;
  net::HeaderBlock headers;
  std::string body;
};

// Scanning more than this on a network thread would show in its other streams.
constexpr size_t kLargestInlineBody = 256 * kKiB;
constexpr size_t kLargestInlineGuardedBody = 96 * kKiB;  // The guards read more slowly than the JSON scanner.

// Run this on a thread that may be held up, and then call advance() again.
struct Work {
  std::function<void()> run;
};

using Step = std::variant<Wait, Work, Send, Answer>;

Answer json_answer(int status, std::string body);
Answer error_answer(std::string_view target, const Error& error);

// GET /v1/models, or with a name, that model alone.
Result<Answer> models_answer(const fleet::Catalog& catalog, std::string_view name);
Error unknown_model(const fleet::Catalog& catalog, std::string_view name);

}  // namespace reckon::request
