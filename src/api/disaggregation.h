// The fields with which one replica reads a prompt and another decodes. The KV blocks pass straight between the two.
#pragma once

#include "api/request_body.h"

namespace reckon::api {

// vLLM's prefill replica answers with a ticket, with which the decode replica then fetches the blocks.
struct Ticket {
  std::string json;
  std::optional<int64_t> cached_tokens;  // The prefill replica's, which the other then reports as its own.
};

bool can_use_ticket(const RequestBody& body);
BodyChanges asking_for_ticket(const RequestBody& body);
std::optional<Ticket> read_ticket(std::string_view reply);
// A ticket names hosts and blocks, which no client may see. `bytes` are a whole reply, or whole events of a stream.
void hide_tickets(std::string& bytes, bool is_stream);

// SGLang's two replicas get the request at once, and find each other by the number of a room.
struct Bootstrap {
  std::string host;
  size_t port;
  uint32_t rank;  // Of the prefill replica, and how many it has.
  uint32_t ranks;
};

bool needs_bootstrap(const RequestBody& body);
BodyChanges with_new_room(const RequestBody& body, const Bootstrap& prefill);

}  // namespace reckon::api
