// Which requests may have the same reply.
#pragma once

#include "api/request_body.h"
#include "config/cache.h"

namespace reckon::cache {

struct Key {
  std::string id;
  // These two are empty unless a rewording of the question may be answered, or may answer it.
  std::string partition{};
  std::string question{};
};

// Whether a request of Chat Completions, Responses or Messages can be answered from the cache at all.
bool is_cacheable(const api::RequestBody& body, const config::Cache& settings);

// `context` is all outside the body that can change the reply or who may see it, and `secret` keys the hashes.
Key key_of(const api::RequestBody& body, const config::Cache& settings, std::string_view context,
           std::string_view secret);

// It asks for more than thinking and text, such as log-probabilities, which only its reply's own bytes can give.
bool needs_own_bytes(const api::RequestBody& body);

}  // namespace reckon::cache
