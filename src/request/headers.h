// Which headers cross Reckon, in each direction.
#pragma once

#include <cstdint>

#include "decision/decision.h"
#include "json/document.h"
#include "net/message.h"

namespace reckon::request {

// The client's own id if it is short and plain, otherwise a new one.
std::string request_id(const net::Head& request, uint64_t random);

// Whether the body is compressed.
bool is_encoded(const net::Head& head);

// The session that the client names in a header or in its body, or "".
std::string_view session_of(const net::Head& request, json::Value body);

constexpr std::string_view kRankHeader = "x-data-parallel-rank";

// What Reckon tells a replica's own scheduler.
struct Steering {
  std::optional<uint32_t> rank;
  std::optional<int> vllm_priority;
  bool is_reckons_alone;  // The client's own headers for these stay behind, even where Reckon sets none.
};

// With an `api_key`, the client's own key is replaced. With tenants it is never passed on, nor are its priorities.
net::HeaderBlock headers_for_replica(const net::Head& request, const Decision& decision, size_t call,
                                     const std::string& api_key, bool has_tenants, const Steering& steering);

net::HeaderBlock headers_for_client(const net::Head& reply);

// As vLLM's Semantic Router names them.
void add_vsr_headers(const Decision& decision, bool has_own_prompt, net::HeaderBlock& headers);

// What the Messages API needs beside those of headers_for_replica().
void add_anthropic_headers(const net::Head& request, const std::string& api_key, net::HeaderBlock& headers);

}  // namespace reckon::request
