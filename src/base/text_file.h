// Text files as people save them.
#pragma once

#include <string>

namespace reckon {

// The file as UTF-8 with LF line ends and no byte-order mark. It may be UTF-8, UTF-16 or Windows-1252, with any
// line ends, and compressed with xz. Throws a Failure.
std::string read_text_file(const std::string& path, size_t max_bytes);

}  // namespace reckon
