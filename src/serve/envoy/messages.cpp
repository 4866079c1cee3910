#include "serve/envoy/messages.h"

#include <map>

#include "base/address.h"
#include "base/text.h"

namespace reckon::serve::envoy {
namespace {

constexpr std::string_view kDestination = "x-gateway-destination-endpoint";

constexpr std::string_view kFilter = "envoy.filters.http.ext_proc";

const wire::Value* find(const google::protobuf::RepeatedPtrField<wire::Namespace>& spaces, std::string_view space,
                        std::string_view key) {
  for (const wire::Namespace& one : spaces) {
    for (const wire::Field& field : one.value().fields()) {
      if (one.key() == space && field.key() == key) return &field.value();
    }
  }
  return nullptr;
}

wire::SetHeader& add_header(std::string_view name, std::string_view value, wire::HeaderChanges& changes) {
  wire::SetHeader& set = *changes.add_set();
  set.mutable_header()->set_key(name.data(), name.size());
  set.mutable_header()->set_value(value.data(), value.size());
  return set;
}

}  // namespace

net::Head read_head(const wire::Head& head) {
  net::Head read;
  for (const wire::Header& header : head.map().headers()) {
    const std::string& value = header.value().empty() ? header.old_value() : header.value();
    if (header.key() == ":method") read.method = value;
    if (header.key() == ":path") read.target = value;
    if (header.key() == ":status") read.status = parse_number<int>(value).value_or(0);
    if (header.key() == "content-length") read.content_length = parse_number<size_t>(value);
    const bool is_one_line = (header.key() + value).find_first_of("\r\n") == std::string::npos;
    if (!header.key().starts_with(':') && is_one_line) read.headers.push_back({lower(header.key()), value});
  }
  read.chunked = !head.is_last() && !read.content_length;
  return read;
}

void write_changes(const net::Head& before, const net::HeaderBlock& after, wire::HeaderChanges& changes) {
  std::map<std::string, std::array<std::vector<std::string_view>, 2>> values;
  for (const net::Header& header : before.headers) values[header.name][0].push_back(header.value);
  for (const std::string_view line : split(after.text(), '\n')) {
    if (const size_t colon = line.find(':'); colon != std::string_view::npos)
      values[lower(line.substr(0, colon))][1].push_back(trim(line.substr(colon + 1)));
  }
  for (const auto& [name, sides] : values) {
    if (sides[0] == sides[1] || name == "content-length" || name == "transfer-encoding" || name == "host") continue;
    if (sides[1].empty()) changes.add_remove(name);
    for (const std::string_view& value : sides[1]) {
      if (&value == sides[1].data()) overwrite(name, value, changes);
      if (&value != sides[1].data()) add_header(name, value, changes).mutable_append()->set_value(true);
    }
  }
}

void overwrite(std::string_view name, std::string_view value, wire::HeaderChanges& changes) {
  add_header(name, value, changes).set_action(wire::SetHeader::OVERWRITE);
}

void write_destination(const std::string& endpoints, wire::HeaderChanges& changes, wire::ToEnvoy& message) {
  overwrite(kDestination, endpoints, changes);
  wire::NestedField& space = *message.mutable_metadata()->add_fields();
  space.set_key("envoy.lb");
  wire::Field& field = *space.mutable_value()->mutable_value()->add_fields();
  field.set_key(std::string(kDestination));
  field.mutable_value()->set_text(endpoints);
}

std::optional<std::vector<std::string>> offered_endpoints(const wire::FromEnvoy& message) {
  const wire::Value* hint =
      find(message.metadata().namespaces(), "envoy.lb.subset_hint", concat(kDestination, "-subset"));
  if (hint == nullptr) return std::nullopt;
  std::vector<std::string> offered;
  for (const std::string_view one : split(hint->text(), ',')) offered.emplace_back(trim(one));
  for (const wire::Value& one : hint->list().values()) offered.emplace_back(trim(one.text()));
  std::erase(offered, "");
  std::ranges::sort(offered);
  return offered;
}

bool is_among(const std::string& endpoint, const std::vector<std::string>& offered) {
  if (std::ranges::binary_search(offered, endpoint)) return true;
  const Result<HostPort> address = parse_host_port(endpoint);
  return address && std::ranges::binary_search(offered, address->host);
}

bool is_from_envoy(const wire::FromEnvoy& message, const net::Head& reply) {
  if (const wire::Value* details = find(message.attributes(), kFilter, "response.code_details"))
    return details->text() != "via_upstream";
  // Without that attribute only this header tells, and the router filter's suppress_envoy_headers removes it.
  return reply.get("x-envoy-upstream-service-time").empty();
}

bool is_for_want_of_reply(const wire::FromEnvoy& message, const net::Head& reply) {
  if (reply.status != 503 || !reply.get("x-envoy-overloaded").empty()) return false;
  const wire::Value* details = find(message.attributes(), kFilter, "response.code_details");
  if (details != nullptr) return details->text().starts_with("upstream_reset_before_response_started");
  // Without that attribute, only the shape of Envoy's "upstream connect error or disconnect/reset ..." shows.
  constexpr size_t kShortestReason = 80;
  return reply.get("content-type") == "text/plain" && reply.content_length >= kShortestReason;
}

std::string served_endpoint(const wire::FromEnvoy& message) {
  const wire::Value* served = find(message.metadata().namespaces(), "envoy.lb", concat(kDestination, "-served"));
  return served != nullptr ? served->text() : "";
}

std::string client_address(const wire::FromEnvoy& message) {
  const wire::Value* source = find(message.attributes(), kFilter, "source.address");
  if (source == nullptr) return "";
  const Result<HostPort> address = parse_host_port(source->text());
  return address ? address->host : "";
}

}  // namespace reckon::serve::envoy
