// Between Envoy's messages and Reckon's heads, and the endpoint picker's use of metadata.
#pragma once

#include "net/message.h"
#include "serve/envoy/wire.pb.h"

namespace reckon::serve::envoy {

net::Head read_head(const wire::Head& head);

// What turns the headers of `before` into `after`. Those that frame the message are left to Envoy.
void write_changes(const net::Head& before, const net::HeaderBlock& after, wire::HeaderChanges& changes);
void overwrite(std::string_view name, std::string_view value, wire::HeaderChanges& changes);

// Both as a header and as metadata, as the protocol asks.
void write_destination(const std::string& endpoints, wire::HeaderChanges& changes, wire::ToEnvoy& message);

// The endpoints to pick from, each "ip:port" or a bare address. Nothing if any may be.
std::optional<std::vector<std::string>> offered_endpoints(const wire::FromEnvoy& message);
bool is_among(const std::string& endpoint, const std::vector<std::string>& offered);

// Whether a reply is Envoy's own or a filter's, and whether that is for want of the replica's.
bool is_from_envoy(const wire::FromEnvoy& message, const net::Head& reply);
bool is_for_want_of_reply(const wire::FromEnvoy& message, const net::Head& reply);

// Both "" if Envoy does not say.
std::string served_endpoint(const wire::FromEnvoy& message);
std::string client_address(const wire::FromEnvoy& message);

}  // namespace reckon::serve::envoy
