// Rewrites a request for a replica that speaks another API than its client. docs/translation.md lists what carries
// over.
#pragma once

#include <map>

#include "api/request_body.h"
#include "config/families.h"

namespace reckon::api {

// A tool as the client knows it.
struct ClientTool {
  enum class Kind : uint8_t { kFunction, kCustom, kSearch };

  std::string name;
  std::string name_space{};
  Kind kind = Kind::kFunction;
};

// By the names that the replica is given, where those are not the whole story.
using ClientTools = std::map<std::string, ClientTool, std::less<>>;

struct Translation {
  std::unique_ptr<RequestBody> body;
  ClientTools tools;
  // The client's own choice, which has to be written as the model's family takes it.
  std::optional<bool> thinks;
  std::string effort;
  size_t thinking_budget = 0;
};

// The API in which a model that speaks `apis` is asked for this route. An empty list stands for all.
Api api_to_send(const Route& route, std::span<const std::string> apis);

// Fails, naming the field, for what the other API cannot say.
Result<Translation> translate_request(const RequestBody& body, Api to, const config::Server& server,
                                      const config::Family& family);

}  // namespace reckon::api
