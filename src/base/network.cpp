#include "base/network.h"

#include <arpa/inet.h>

#include "base/text.h"

namespace reckon {

Result<Network> Network::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const bool is_v4 = text.find(':') == std::string_view::npos;
  const size_t skipped = is_v4 ? 96 : 0;
  Network network;
  if (slash != std::string_view::npos)
    network.bits = skipped + parse_number<uint8_t>(text.substr(slash + 1)).value_or(255);
  if (inet_pton(AF_INET6, concat(is_v4 ? "::ffff:" : "", text.substr(0, slash)).c_str(), network.bytes.data()) == 1 &&
      network.bits <= 128)
    return network;
  return Error{Fault::kBadConfig, quote(text) + " is not an address or a range", "",
               "write it like 10.0.0.7 or 10.0.0.0/24"};
}

bool Network::contains(std::string_view address) const {
  const Result<Network> other = parse(address);
  for (size_t bit = 0; other && bit < bits; ++bit) {
    if (((bytes[bit / 8] ^ other->bytes[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return static_cast<bool>(other);
}

bool is_loopback(std::string_view host) {
  return same_ignoring_case(host, "localhost") || Network::parse("127.0.0.0/8")->contains(host) ||
         Network::parse("::1")->contains(host);
}

}  // namespace reckon
