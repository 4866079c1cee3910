// The replies that Reckon gives itself, without a replica.
#pragma once

#include "base/error.h"
#include "fleet/catalog.h"
#include "net/message.h"

namespace reckon::request {

struct Answer {
  int status = 0;
  net::HeaderBlock headers;
  std::string body;
};

Answer json_answer(int status, std::string body);
Answer error_answer(std::string_view target, const Error& error);

// GET /v1/models, or with a name, that model alone.
Result<Answer> models_answer(const fleet::Catalog& catalog, std::string_view name);

Error unknown_model(const fleet::Catalog& catalog, std::string_view name);
Error no_such_response();
Error client_left();  // Nobody is there to read it, but it ends the steps that were under way.

}  // namespace reckon::request
