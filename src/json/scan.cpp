#include <array>
#include <cstring>
#include <limits>

#include "base/text.h"
#include "base/utf8.h"
#include "json/document.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace reckon::json {
namespace {

// Stops at a closing quote, a control character, a non-ASCII byte or an escape. The two escapes that prose is full of
// may be passed over, because each stop costs a mispredicted branch.
size_t skip_plain(std::string_view text, size_t at) {
#ifdef __SSE2__
  const auto load = [&](size_t from) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data() + from)); };
  const auto equal = [](__m128i bytes, char c) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)); };
  const auto bits = [](__m128i mask) { return static_cast<unsigned>(_mm_movemask_epi8(mask)); };
  unsigned starts_escaped = 0;
  for (; at + 17 <= text.size(); at += 16) {
    const __m128i bytes = load(at);
    const __m128i next = load(at + 1);
    const __m128i backslashes = equal(bytes, '\\');
    const unsigned passed = bits(backslashes & (equal(next, 'n') | equal(next, '"')));
    const unsigned special = bits(backslashes | equal(bytes, '"') | _mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')));
    const unsigned stops = special & ~(passed | (passed << 1) | starts_escaped);
    if (stops != 0) return at + static_cast<size_t>(__builtin_ctz(stops));
    starts_escaped = passed >> 15;
  }
  at += starts_escaped;
#endif
  while (at < text.size() && static_cast<signed char>(text[at]) >= ' ' && text[at] != '"' && text[at] != '\\') ++at;
  return at;
}

// A table, because whether the next one is a letter cannot be predicted.
constexpr std::array<bool, 256> kIsHexDigit = [] {
  std::array<bool, 256> table{};
  for (const char c : std::string_view("0123456789abcdefABCDEF")) table[static_cast<uint8_t>(c)] = true;
  return table;
}();

// Each step returns false after recording the problem.
class Scanner {
 public:
  Scanner(std::string_view text, const Limits& limits, std::vector<Node>& nodes)
      : text_(text), limits_(limits), nodes_(nodes), at_(text.starts_with("\xEF\xBB\xBF") ? 3 : 0) {}

  bool scan() {
    do {
      bool opened = false;
      if (!value(opened) || !advance(opened)) return false;
    } while (depth_ > 0);
    skip_space();
    return at_ == text_.size() || expected("the end of the text");
  }

  Error take_problem() { return std::move(problem_); }

 private:
  [[nodiscard]] char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  bool accept(char c) { return peek() == c && (++at_, true); }

  void skip_space() {
    while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') ++at_;
  }

  bool expected(std::string_view what) {
    problem_ = {Fault::kBadInput, "malformed JSON",
                at_ < text_.size() ? concat("expected ", what, " at byte ", at_)
                                   : concat("it ends at byte ", at_, ", where ", what, " should follow"),
                "write it with a JSON library, as UTF-8"};
    return false;
  }

  bool add(size_t begin, uint32_t extent) {
    if (nodes_.size() >= limits_.values) {
      problem_ = {Fault::kTooLarge, "the JSON is too large", concat("it holds over ", limits_.values, " values"),
                  "send less at once, or raise limits.json_values"};
      return false;
    }
    nodes_.push_back({static_cast<uint32_t>(begin), static_cast<uint32_t>(at_), extent});
    return true;
  }

  bool value(bool& opened) {
    skip_space();
    const size_t begin = at_;
    if (peek() == '"') return string() && add(begin, 1);
    if (peek() != '{' && peek() != '[') return scalar() && add(begin, 1);
    if (++depth_ > limits_.depth) {
      problem_ = {Fault::kBadInput, "the JSON is nested too deeply", concat("it passes ", limits_.depth, " levels"),
                  "flatten it, or raise limits.nesting"};
      return false;
    }
    ++at_;
    opened = true;
    // While a container is open, its extent links to the one around it, so no stack is needed.
    return add(begin, std::exchange(open_, static_cast<uint32_t>(nodes_.size())));
  }

  // Closes the containers that end here, and moves to where the next value starts.
  bool advance(bool just_opened) {
    for (; depth_ > 0; --depth_, just_opened = false) {
      Node& container = nodes_[open_];
      const bool is_object = text_[container.begin] == '{';
      skip_space();
      if (!accept(is_object ? '}' : ']')) {
        if (!just_opened && !accept(',')) return expected(is_object ? "',' or '}'" : "',' or ']'");
        return !is_object || key();
      }
      container.end = static_cast<uint32_t>(at_);
      open_ = std::exchange(container.extent, static_cast<uint32_t>(nodes_.size()) - open_);
    }
    return true;
  }

  bool key() {
    skip_space();
    const size_t begin = at_;
    if (peek() != '"') return expected("a key in double quotes");
    if (!string() || !add(begin, 1)) return false;
    skip_space();
    return accept(':') || expected("':'");
  }

  bool string() {
    ++at_;
    for (;;) {
      at_ = skip_plain(text_, at_);
      if (accept('"')) return true;
      if (peek() == '\\') {
        while (accept('\\')) {
          if (!escape()) return false;
        }
        continue;
      }
      if ((peek() & 0x80) == 0) return expected("a closing quote or an escaped control character");
      while ((peek() & 0x80) != 0) {
        char32_t c = 0;
        const size_t length = utf8::decode(text_, at_, c);
        if (length == 0) return expected("valid UTF-8");
        at_ += length;
      }
    }
  }

  bool escape() {
    switch (peek()) {
      case '"':
      case '\\':
      case '/':
      case 'b':
      case 'f':
      case 'n':
      case 'r':
      case 't': ++at_; return true;
      case 'u':
        for (int digit = 0; digit < 4; ++digit) {
          ++at_;
          if (!kIsHexDigit[static_cast<uint8_t>(peek())]) return expected("four hex digits");
        }
        ++at_;
        return true;
      default: return expected("a valid escape");
    }
  }

  bool word(std::string_view spelling) {
    return text_.substr(at_).starts_with(spelling) && (at_ += spelling.size(), true);
  }

  bool digits() {
    if (!is_digit(peek())) return expected("a digit");
    while (is_digit(peek())) ++at_;
    return true;
  }

  bool scalar() {
    if (!is_digit(peek())) {
      if (word("null") || word("true") || word("false") || word("NaN") || word("Infinity") || word("-Infinity")) {
        return true;
      }
      if (!accept('-')) return expected("a value");
    }
    if (!accept('0') && !digits()) return false;
    if (accept('.') && !digits()) return false;
    if (!accept('e') && !accept('E')) return true;
    if (!accept('+')) accept('-');
    return digits();
  }

  std::string_view text_;
  const Limits& limits_;
  std::vector<Node>& nodes_;
  size_t at_;
  size_t depth_ = 0;
  uint32_t open_ = 0;
  Error problem_;
};

}  // namespace

Result<Document> Document::parse(std::string_view text, const Limits& limits) {
  if (text.size() >= std::numeric_limits<uint32_t>::max()) {
    return Error{Fault::kTooLarge, "the JSON is too large", "it passes 4 GiB", "send less at once"};
  }
  Document document;
  document.text_ = text;
  document.nodes_.reserve(64);
  Scanner scanner(text, limits, document.nodes_);
  if (!scanner.scan()) return scanner.take_problem();
  return document;
}

}  // namespace reckon::json
