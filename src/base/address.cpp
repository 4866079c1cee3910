#include "base/address.h"

#include "base/text.h"

namespace reckon {
namespace {

std::string bracketed(const std::string& host) { return host.find(':') == std::string::npos ? host : "[" + host + "]"; }

bool is_host(std::string_view host, bool ipv6) {
  return !host.empty() && std::ranges::all_of(host, [&](char c) {
    return is_letter(c) || is_digit(c) || c == '.' || c == '-' || c == '_' || (ipv6 && (c == ':' || c == '%'));
  });
}

std::optional<HostPort> split_authority(std::string_view text, std::optional<uint16_t> port) {
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    port = parse_number<uint16_t>(text.substr(colon + 1));
    text = text.substr(0, colon);
  }
  const bool ipv6 = text.starts_with('[') && text.ends_with(']');
  if (ipv6) text = text.substr(1, text.size() - 2);
  if (!port || !is_host(text, ipv6)) return std::nullopt;
  return HostPort{lower(text), *port};
}

}  // namespace

std::string HostPort::text() const { return concat(bracketed(host), ":", port); }

Result<HostPort> parse_host_port(std::string_view text) {
  std::string full(trim(text));
  if (parse_number<uint16_t>(full)) full = "127.0.0.1:" + full;
  if (full.starts_with(':')) full = "0.0.0.0" + full;
  if (auto address = split_authority(full, std::nullopt)) return *address;
  return Error{Fault::kBadConfig, quote(text) + " is not an address", "",
               "write HOST:PORT with a port up to 65535, such as 127.0.0.1:8800"};
}

std::string Url::text() const { return concat(tls ? "https://" : "http://", host_header(), prefix); }

std::string Url::host_header() const {
  return address.port == (tls ? 443 : 80) ? bracketed(address.host) : address.text();
}

Result<Url> parse_url(std::string_view text) {
  if (text.find('@') != std::string_view::npos) {
    return Error{Fault::kBadConfig, "a server's URL cannot hold a user or password", "",
                 "remove them, and give the model an api_key"};
  }
  const Error malformed{Fault::kBadConfig, quote(text) + " is not a server's URL", "",
                        "write it like http://10.0.0.1:8000 or https://llm.example.com"};
  std::string_view rest = trim(text);
  Url url;
  std::optional<uint16_t> default_port;
  if (const size_t end = rest.find("://"); end != std::string_view::npos) {
    const std::string scheme = lower(rest.substr(0, end));
    if (scheme != "http" && scheme != "https") return malformed;
    url.tls = scheme == "https";
    default_port = url.tls ? 443 : 80;
    rest.remove_prefix(end + 3);
  }
  const size_t slash = std::min(rest.find('/'), rest.size());
  const auto address = split_authority(rest.substr(0, slash), default_port);
  std::string_view path = rest.substr(slash);
  const bool plain_path = std::ranges::all_of(path, [](char c) { return c > ' ' && c < 0x7F && c != '?' && c != '#'; });
  if (!address || address->port == 0 || !plain_path) return malformed;
  while (path.ends_with('/')) path.remove_suffix(1);
  if (path.ends_with("/v1")) path.remove_suffix(3);
  url.address = *address;
  url.prefix = path;
  return url;
}

}  // namespace reckon
