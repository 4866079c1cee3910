#pragma once

#include <string_view>

namespace reckon::classify {

// An English word in lower case, without its commonest endings, so that "creates" and "creating" are equal.
constexpr std::string_view stem(std::string_view word) {
  constexpr size_t kShortestStem = 3;
  for (const std::string_view ending : {"ing", "ed", "es", "s", "e"}) {
    if (word.ends_with(ending) && word.size() >= kShortestStem + ending.size())
      return word.substr(0, word.size() - ending.size());
  }
  return word;
}

}  // namespace reckon::classify
