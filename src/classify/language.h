#pragma once

#include <string_view>

namespace reckon::classify {

constexpr std::string_view kEnglish = "en";

// An ISO 639-1 code or "other", by the script and, for the Latin one, by CLD2. Text that is unclear counts as English.
std::string_view language_of(std::string_view text);

// Whether any of it is not English, be that only a name in another script.
bool has_other_language(std::string_view text);

}  // namespace reckon::classify
