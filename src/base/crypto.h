#pragma once

#include <string>

namespace reckon {

// Both in hex.
std::string sha256(std::string_view bytes);
std::string hmac(std::string_view key, std::string_view bytes);

// In a time that depends only on the lengths.
bool same_secret(std::string_view a, std::string_view b);
std::string random_hex(size_t bytes);

}  // namespace reckon
