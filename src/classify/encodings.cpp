#include "classify/encodings.h"

#include <array>

#include "base/text.h"
#include "base/utf8.h"

namespace reckon::classify {
namespace {

constexpr size_t kShortestBase64 = 16;
constexpr uint32_t kSpacedPattern = 0b0101'0101'0101;  // Six times a character and a gap, latest bit last.

constexpr std::array<int8_t, 256> kBase64 = [] {
  std::array<int8_t, 256> table{};
  table.fill(-1);
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  for (size_t i = 0; i < kDigits.size(); ++i) table[static_cast<uint8_t>(kDigits[i])] = static_cast<int8_t>(i);
  return table;
}();

int base64_value(char c) { return kBase64[static_cast<unsigned char>(c)]; }

// A table, because whether the next one is a letter cannot be predicted.
constexpr std::array<bool, 256> kHexDigits = [] {
  std::array<bool, 256> table{};
  for (const char c : std::string_view("0123456789abcdefABCDEF")) table[static_cast<uint8_t>(c)] = true;
  return table;
}();

constexpr std::array<uint8_t, 256> kGaps = [] {
  std::array<uint8_t, 256> table{};
  for (const char c : std::string_view(" .-_*\n")) table[static_cast<uint8_t>(c)] = 1;
  return table;
}();

uint32_t is_gap(char c) { return kGaps[static_cast<unsigned char>(c)]; }

std::optional<char32_t> read_digits(std::string_view text, size_t at, size_t count, int base = 16) {
  uint32_t value = 0;
  if (count == 0 || at + count > text.size()) return std::nullopt;
  const auto [end, error] = std::from_chars(&text[at], &text[at] + count, value, base);
  return error == std::errc() && end == &text[at] + count && value <= 0x10FFFF ? std::optional<char32_t>(value)
                                                                               : std::nullopt;
}

struct Escape {
  std::optional<char32_t> character;
  size_t length = 0;
};

Escape read_backslash(std::string_view text, bool is_json) {
  if (text.starts_with("\\x")) return {read_digits(text, 2, 2), 4};
  if (text.starts_with("\\u")) {
    const auto high = read_digits(text, 2, 4);
    if (!high || !utf8::is_surrogate(*high)) return {high, 6};
    const auto low = text.substr(6).starts_with("\\u") ? read_digits(text, 8, 4) : std::nullopt;
    if (*high >= 0xDC00 || !low || *low < 0xDC00 || *low > 0xDFFF) return {utf8::kReplacement, 6};
    return {utf8::combine_surrogates(*high, *low), 12};
  }
  // Outside JSON, \nabla and \times are words.
  if (text.size() < 2 || (!is_json && text.size() > 2 && text[2] >= 'a' && text[2] <= 'z')) return {};
  const size_t index = std::string_view("nrt\"/").find(text[1]);
  if (is_json && text[1] == '\\') return {U'\\', 2};
  return index == std::string_view::npos ? Escape() : Escape{U"\n\r\t\"/"[index], 2};
}

Escape read_percent(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; at < text.size() && text[at] == '%' && bytes.size() < 4; at += 3) {
    const auto byte = read_digits(text, at + 1, 2);
    if (!byte) break;
    bytes += static_cast<char>(*byte);
  }
  char32_t c = 0;
  const size_t length = bytes.empty() ? 0 : utf8::decode(bytes, 0, c);
  return length > 0 && c >= '\n' ? Escape{c, 3 * length} : Escape();
}

Escape read_entity(std::string_view text) {
  constexpr std::pair<std::string_view, char32_t> kNamed[] = {{"&amp;", '&'},    {"&lt;", '<'},    {"&gt;", '>'},
                                                              {"&quot;", '"'},   {"&apos;", '\''}, {"&nbsp;", ' '},
                                                              {"&commat;", '@'}, {"&period;", '.'}};
  for (const auto& [name, c] : kNamed) {
    if (text.starts_with(name)) return {c, name.size()};
  }
  const size_t end = text.substr(0, 12).find(';');
  if (!text.starts_with("&#") || end == std::string_view::npos) return {};
  return {lower(text[2]) == 'x' ? read_digits(text, 3, end - 3) : read_digits(text, 2, end - 2, 10), end + 1};
}

bool is_text(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size();) {
    const char32_t c = utf8::next(bytes, at);
    if (c == utf8::kReplacement || (c < ' ' && !is_space(static_cast<char>(c)))) return false;
  }
  return true;
}

bool is_control_byte(char c) { return c >= 0 && c < ' ' && !is_space(c); }

// It stops at a control character, which a hash or a picture soon has and no text does.
std::string decode_run(std::string_view run) {
  const auto is_hex_digit = [](char c) { return kHexDigits[static_cast<uint8_t>(c)]; };
  const bool is_hex =
      run.size() % 2 == 0 && run.size() == static_cast<size_t>(std::ranges::count_if(run, is_hex_digit));
  std::string bytes;
  uint32_t bits = 0;
  for (size_t i = 0; i < run.size() && (bytes.empty() || !is_control_byte(bytes.back())); ++i) {
    if (is_hex) {
      bits = bits << 4 | static_cast<uint32_t>(is_digit(run[i]) ? run[i] - '0' : lower(run[i]) - 'a' + 10);
      if (i % 2 != 0) bytes += static_cast<char>(bits);
    } else {
      bits = bits << 6 | static_cast<uint32_t>(base64_value(run[i]));
      if (i % 4 != 0) bytes += static_cast<char>(bits >> (6 - 2 * (i % 4)));
    }
  }
  return bytes;
}

size_t add_run(std::string_view text, size_t begin, std::vector<Decoded>& found) {
  size_t end = begin;
  while (end < text.size() && base64_value(text[end]) >= 0) ++end;
  std::string bytes = decode_run(text.substr(begin, end - begin));
  // A row of digits or of one letter can happen to decode.
  if (is_text(bytes) && bytes.find_first_of(" @-") != std::string::npos)
    found.push_back({span_of(begin, end), std::move(bytes)});
  return end;
}

// One gap joins letters, and more part words.
size_t add_spaced(std::string_view text, size_t begin, std::vector<Decoded>& found) {
  std::string joined;
  size_t end = begin;
  for (size_t at = begin;
       at < text.size() && (at + 1 == text.size() || is_gap(text[at + 1]) != 0 || text[at + 1] == ',');) {
    joined += text[at];
    end = ++at;
    while (at < text.size() && at - end < 8 && (is_gap(text[at]) != 0 || text[at] == ',')) ++at;
    if (at - end > 1) joined += ' ';
  }
  const auto letters = static_cast<size_t>(std::ranges::count_if(joined, is_letter));
  if (letters * 3 > joined.size() * 2) found.push_back({span_of(begin, end), std::move(joined)});
  return end;
}

}  // namespace

char32_t read_escaped(std::string_view text, size_t& at, bool is_json) {
  Escape escape;
  if (text[at] == '\\') escape = read_backslash(text.substr(at), is_json);
  if (text[at] == '%') escape = read_percent(text.substr(at));
  if (text[at] == '&') escape = read_entity(text.substr(at));
  if (!escape.character) return utf8::next(text, at);
  at += escape.length;
  return utf8::is_surrogate(*escape.character) ? utf8::kReplacement : *escape.character;
}

// The loop has no branch that ordinary text takes.
std::vector<Decoded> find_encoded(std::string_view text) {
  std::vector<Decoded> found;
  size_t run = 0;
  uint32_t gaps = 0;
  for (size_t at = 0; at < text.size();) {
    run = (run + 1) * static_cast<size_t>(base64_value(text[at]) >= 0);
    gaps = (gaps << 1 | is_gap(text[at])) & 0xFFF;
    ++at;
    if (run != kShortestBase64 && gaps != kSpacedPattern) continue;
    at = std::max(at, run == kShortestBase64 ? add_run(text, at - run, found)
                                             : add_spaced(text, at - std::min<size_t>(at, 12), found));
    run = gaps = 0;
  }
  return found;
}

}  // namespace reckon::classify
