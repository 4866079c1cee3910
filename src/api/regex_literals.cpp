#include "api/regex_literals.h"

#include "base/text.h"

namespace reckon::api {
namespace {

constexpr std::string_view kGrouping = "|()";
constexpr std::string_view kQuantifiers = "*+?{";

bool is_among(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
bool is_punctuation(char c) { return !is_letter(c) && !is_digit(c) && (c & 0x80) == 0; }

}  // namespace

// A bare dot counts as literal, since it matches one.
RegexLiterals::RegexLiterals(std::string regex) : regex_(std::move(regex)) {
  bool is_in_class = false;
  bool is_escaped = false;
  for (size_t at = 0; at < regex_.size();) {
    const std::string_view rest = std::string_view(regex_).substr(at);
    size_t length = 1;
    if (rest.size() > 1 && rest[0] == '\\' && is_punctuation(rest[1])) length = 2;
    if (!is_in_class && rest.size() > 2 && rest[0] == '[' && rest[2] == ']' && is_among(rest[1], ".+@ -")) length = 3;
    const char c = rest[length > 1 ? 1 : 0];
    const bool is_operator = length == 1 && is_among(c, "\\^$|()[]{}*+?");
    const bool is_repeated = rest.size() > length && is_among(rest[length], kQuantifiers);
    characters_.push_back({static_cast<uint32_t>(at), !is_operator && !is_in_class && !is_escaped && !is_repeated});
    text_ += c;
    is_escaped = is_operator && c == '\\';
    if (is_operator && is_among(c, "[]")) is_in_class = c == '[';
    at += length;
  }
  characters_.push_back({static_cast<uint32_t>(regex_.size()), false});
}

std::optional<std::string> RegexLiterals::replaced(std::span<const Replacement> replacements,
                                                   const Rewriter::StandIn& stand_in) const {
  std::string out;
  size_t kept = 0;
  for (const Replacement& one : replacements) {
    for (size_t begin = one.begin, end = begin; begin < one.end; begin = ++end) {
      while (end < one.end && characters_[end].is_literal) ++end;
      if (end < one.end && !is_among(text_[end], kGrouping)) return std::nullopt;
      if (begin == end) continue;
      out.append(regex_, kept, characters_[begin].at - kept);
      for (const char c : stand_in(one.label, std::string_view(text_).substr(begin, end - begin), false))
        append(out, is_among(c, "[]") ? "\\" : "", c);
      kept = characters_[end].at;
    }
  }
  return out.append(regex_, kept);
}

}  // namespace reckon::api
