#include "base/text.h"
#include "base/utf8.h"
#include "json/document.h"

namespace reckon::json {
namespace {

char32_t hex4(std::string_view digits) {
  uint32_t value = 0;
  std::from_chars(digits.data(), digits.data() + 4, value, 16);
  return value;
}

// Decodes the escape that `rest` starts with, which the scanner has checked, and removes it.
char32_t take_escape(std::string_view& rest) {
  const char kind = rest[1];
  rest.remove_prefix(2);
  if (kind != 'u') {
    const size_t index = std::string_view("bfnrt").find(kind);
    return static_cast<char32_t>(index == std::string_view::npos ? kind : "\b\f\n\r\t"[index]);
  }
  const char32_t high = hex4(rest);
  rest.remove_prefix(4);
  if (!utf8::is_surrogate(high)) return high;
  const char32_t low = rest.starts_with("\\u") ? hex4(rest.substr(2)) : 0;
  if (high >= 0xDC00 || low < 0xDC00 || low > 0xDFFF) return utf8::kReplacement;
  rest.remove_prefix(6);
  return utf8::combine_surrogates(high, low);
}

}  // namespace

// An escape is longer than what it stands for, by six times at most. Keys are short, so a plain loop beats memcmp.
bool Value::spells(std::string_view wanted) const {
  const std::string_view text = raw();
  const size_t size = text.size() - 2;
  if (size > 6 * wanted.size()) return false;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (text[i + 1] == '\\') return string() == wanted;
    if (text[i + 1] != wanted[i]) return false;
  }
  return size == wanted.size();
}

Value Value::at(size_t index) const {
  for (const Value item : items()) {
    if (index-- == 0) return item;
  }
  return {};
}

size_t Value::size() const {
  size_t count = 0;
  for ([[maybe_unused]] const Value item : items()) ++count;
  return count;
}

std::string Value::string() const {
  std::string out;
  append_string(out);
  return out;
}

void Value::append_string(std::string& out, size_t max_size) const {
  if (!is_string()) return;
  std::string_view rest = raw().substr(1, raw().size() - 2);
  while (!rest.empty() && out.size() < max_size) {
    if (rest[0] == '\\') {
      utf8::append(out, take_escape(rest));
      continue;
    }
    std::string_view run = rest.substr(0, utf8::boundary(rest, max_size - out.size()));
    run = run.substr(0, run.find('\\'));
    if (run.empty()) return;
    out += run;
    rest.remove_prefix(run.size());
  }
}

std::optional<double> Value::number() const { return exists() ? parse_number<double>(raw()) : std::nullopt; }

std::optional<int64_t> Value::integer() const { return exists() ? parse_number<int64_t>(raw()) : std::nullopt; }

}  // namespace reckon::json
