// Text files. Both functions give UTF-8 with LF line ends and no byte-order mark, and throw a Failure.
#pragma once

#include <string>

namespace reckon {

// For a file that people write. It may be UTF-8, UTF-16 or Windows-1252, and compressed with xz.
std::string read_text_file(const std::string& path, size_t max_bytes);

// For a file that a program writes, such as a key set or a model's. Anything but UTF-8 is an error.
std::string read_utf8_file(const std::string& path, size_t max_bytes);

}  // namespace reckon
