#include "net/message.h"

#include "base/hash.h"
#include "base/text.h"

namespace reckon::net {
namespace {

constexpr std::string_view kNeverForwarded[] = {"connection",
                                                "content-length",
                                                "expect",
                                                "host",
                                                "http2-settings",
                                                "keep-alive",
                                                "proxy-authenticate",
                                                "proxy-authorization",
                                                "proxy-connection",
                                                "te",
                                                "trailer",
                                                "transfer-encoding",
                                                "upgrade"};

}  // namespace

std::string_view Head::get(std::string_view name) const {
  for (const Header& header : headers) {
    if (same_ignoring_case(header.name, name)) return header.value;
  }
  return {};
}

HeaderBlock& HeaderBlock::add(std::string_view name, std::string_view value) {
  append(text_, name, ": ");
  const auto printable = [](char c) { return c >= ' ' && c <= '~'; };
  if (std::ranges::all_of(value, printable)) {
    text_ += value;
  } else {
    for (const char c : value)
      text_ += printable(c) ? std::string(1, c) : "%" + hex(static_cast<uint8_t>(c)).substr(14);
  }
  text_ += "\r\n";
  return *this;
}

void HeaderBlock::forward(const Head& head, const std::function<bool(std::string_view)>& drop) {
  std::vector<std::string> for_one_hop;
  for (const Header& header : head.headers) {
    if (!same_ignoring_case(header.name, "connection")) continue;
    for (const std::string_view name : split(header.value, ',')) for_one_hop.push_back(lower(trim(name)));
  }
  std::ranges::sort(for_one_hop);
  text_.reserve(512);
  for (const Header& header : head.headers) {
    const std::string name = lower(header.name);
    if (std::ranges::binary_search(kNeverForwarded, name) || std::ranges::binary_search(for_one_hop, name)) continue;
    if (!drop(name)) append(text_, header.name, ": ", header.value, "\r\n");
  }
}

}  // namespace reckon::net
