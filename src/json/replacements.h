// Replaces values at any depth of a document, inside arrays too, and keeps every other byte.
#pragma once

#include <map>

#include "json/document.h"

namespace reckon::json {

class Replacements {
 public:
  // It does nothing for a value that is absent. No value may be inside another that is replaced.
  void set(Value value, std::string json) {
    if (value.exists()) by_start_[value.node()->begin] = {value.node()->end, std::move(json)};
  }
  [[nodiscard]] bool empty() const { return by_start_.empty(); }

  [[nodiscard]] std::string apply(const Document& document) const {
    std::string out;
    size_t at = 0;
    for (const auto& [start, change] : by_start_) {
      out.append(document.text(), at, start - at).append(change.second);
      at = change.first;
    }
    return out.append(document.text(), at);
  }

 private:
  std::map<size_t, std::pair<size_t, std::string>> by_start_;
};

}  // namespace reckon::json
