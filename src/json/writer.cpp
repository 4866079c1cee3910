#include "json/writer.h"

#include "base/hash.h"
#include "base/utf8.h"

namespace reckon::json {

void append_quoted(std::string& out, std::string_view text) {
  out += '"';
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    while (at < text.size() && text[at] >= ' ' && text[at] < 0x7F && text[at] != '"' && text[at] != '\\') ++at;
    out += text.substr(start, at - start);
    if (at == text.size()) break;
    const char32_t c = utf8::next(text, at);
    if (c == '"' || c == '\\') {
      append(out, '\\', static_cast<char>(c));
    } else if (c == '\n') {
      out += "\\n";
    } else if (c < 0xA0 || c == 0x2028 || c == 0x2029) {  // Some readers take these for line ends.
      append(out, "\\u", hex(c).substr(12));
    } else {
      utf8::append(out, c);
    }
  }
  out += '"';
}

std::string quoted(std::string_view text) {
  std::string out;
  append_quoted(out, text);
  return out;
}

}  // namespace reckon::json
