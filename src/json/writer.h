// Writes compact JSON that is valid UTF-8 whatever the strings hold.
#pragma once

#include <cmath>
#include <string>
#include <string_view>

#include "base/text.h"

namespace reckon::json {

void append_quoted(std::string& out, std::string_view text);
std::string quoted(std::string_view text);

class Writer {
 public:
  Writer& begin_object() { return open('{'); }
  Writer& end_object() { return close('}'); }
  Writer& begin_array() { return open('['); }
  Writer& end_array() { return close(']'); }

  Writer& key(std::string_view name) {
    value(name);
    out_ += ':';
    needs_comma_ = false;
    return *this;
  }

  Writer& raw(std::string_view json) {
    separate();
    out_ += json;
    return *this;
  }

  template <class T>
  Writer& value(const T& item) {
    if constexpr (std::is_same_v<T, bool>) {
      return raw(item ? "true" : "false");
    } else if constexpr (std::is_arithmetic_v<T>) {
      if (!std::isfinite(item)) return raw("null");
      separate();
      append(out_, item);
    } else {
      separate();
      append_quoted(out_, item);
    }
    return *this;
  }

  template <class T>
  Writer& field(std::string_view name, const T& item) {
    return key(name).value(item);
  }

  template <class Range>
  Writer& array(std::string_view name, const Range& items) {
    key(name).begin_array();
    for (const auto& item : items) value(item);
    return end_array();
  }

  std::string take() { return std::move(out_); }

 private:
  void separate() {
    if (std::exchange(needs_comma_, true)) out_ += ',';
  }

  Writer& open(char bracket) {
    separate();
    out_ += bracket;
    needs_comma_ = false;
    return *this;
  }

  Writer& close(char bracket) {
    out_ += bracket;
    needs_comma_ = true;
    return *this;
  }

  std::string out_;
  bool needs_comma_ = false;
};

}  // namespace reckon::json
