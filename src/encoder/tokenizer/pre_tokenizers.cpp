#include <array>

#include "base/text.h"
#include "encoder/tokenizer/text.h"
#include "encoder/tokenizer/unicode.h"

namespace reckon::encoder {
namespace {

// A property of characters, with ASCII's values in a table.
template <class Value, Value (*Compute)(char32_t)>
Value look_up(char32_t c) {
  static const auto ascii = [] {
    std::array<Value, 128> table{};
    for (char32_t i = 0; i < table.size(); ++i) table[i] = Compute(i);
    return table;
  }();
  return c < ascii.size() ? ascii[c] : Compute(c);
}

enum class Role : uint8_t { kJoins, kSeparates, kStandsAlone };

Role space_role(char32_t c) { return unicode::is_space(c) ? Role::kSeparates : Role::kJoins; }
Role bert_role(char32_t c) { return unicode::is_punctuation(c) ? Role::kStandsAlone : space_role(c); }

template <Role (*RoleOf)(char32_t)>
void split_by_role(Text& text, const std::vector<Span>& pieces, std::vector<Span>& words) {
  for (const Span piece : pieces) {
    uint32_t begin = piece.begin;
    text.for_each(piece, [&](char32_t c, Span at) {
      const Role role = look_up<Role, RoleOf>(c);
      if (role == Role::kJoins) return;
      if (at.begin > begin) words.push_back({begin, at.begin});
      if (role == Role::kStandsAlone) words.push_back(at);
      begin = at.end;
    });
    if (piece.end > begin) words.push_back({begin, piece.end});
  }
}

enum class Kind : uint8_t { kLetter, kNumber, kSpace, kOther };

Kind kind_of(char32_t c) {
  if (unicode::is_letter(c)) return Kind::kLetter;
  if (unicode::is_number(c)) return Kind::kNumber;
  return unicode::is_space(c) ? Kind::kSpace : Kind::kOther;
}

// The length of the first match of GPT-2's pattern:
//   's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
size_t byte_level_word(std::string_view text) {
  if (text[0] == '\'') {
    for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
      if (text.starts_with(ending)) return ending.size();
    }
  }
  size_t last = text[0] == ' ' && text.size() > 1 ? 1 : 0;
  size_t end = last;
  const Kind kind = look_up<Kind, kind_of>(utf8::next(text, end));
  for (size_t next = end; next < text.size() && look_up<Kind, kind_of>(utf8::next(text, next)) == kind;) {
    last = std::exchange(end, next);
  }
  // A run of white space leaves its last character to the word after it.
  return kind == Kind::kSpace && end < text.size() && last > 0 ? last : end;
}

// Makes the text anew, piece by piece. rewrite(piece, out) appends to `out`, and adds its words.
template <class Rewrite>
void rebuild(Text& text, const std::vector<Span>& pieces, Rewrite rewrite) {
  thread_local Text out;
  out.clear();
  for (const Span piece : pieces) rewrite(piece, out);
  std::swap(text, out);
}

// Bytes are not turned into printable characters here. The BPE model decodes its vocabulary instead.
PreTokenizer byte_level(bool prefix_space, bool splits) {
  return [=](Text& text, const std::vector<Span>& pieces, std::vector<Span>& words) {
    rebuild(text, pieces, [&](Span piece, Text& out) {
      size_t at = out.bytes.size();
      if (prefix_space && text.bytes[piece.begin] != ' ') out.push(' ', text.origins[piece.begin]);
      out.copy(text, piece);
      while (at < out.bytes.size()) {
        const std::string_view rest = std::string_view(out.bytes).substr(at);
        words.push_back(span_of(at, at + (splits ? byte_level_word(rest) : rest.size())));
        at = words.back().end;
      }
    });
  };
}

PreTokenizer metaspace(json::Value description) {
  const std::string replacement = description["replacement"].string();
  if (replacement.empty()) reject_tokenizer("its Metaspace has no replacement");
  size_t start = 0;
  const char32_t mark = utf8::next(replacement, start);
  const bool never = description["prepend_scheme"].equals("never") || description["add_prefix_space"].is_false();
  const bool first_only = description["prepend_scheme"].equals("first");
  const bool splits = !description["split"].is_false();
  return [=](Text& text, const std::vector<Span>& pieces, std::vector<Span>& words) {
    rebuild(text, pieces, [&](Span piece, Text& out) {
      size_t word = out.bytes.size();
      uint32_t copied = piece.begin;
      text.for_each(piece, [&](char32_t c, Span at) {
        const bool is_mark = c == ' ' || c == mark;
        if (!is_mark && (at.begin != piece.begin || never || (first_only && text.origins[at.begin].begin > 0))) return;
        out.copy(text, {copied, at.begin});
        copied = is_mark ? at.end : at.begin;
        if (splits && out.bytes.size() > word)
          words.push_back(span_of(std::exchange(word, out.bytes.size()), out.bytes.size()));
        out.push(mark, text.origin(at));
      });
      out.copy(text, {copied, piece.end});
      words.push_back(span_of(word, out.bytes.size()));
    });
  };
}

PreTokenizer make_pre_tokenizer(const std::string& type, json::Value description) {
  if (type == "BertPreTokenizer") return split_by_role<bert_role>;
  if (type == "WhitespaceSplit") return split_by_role<space_role>;
  if (type == "Metaspace") return metaspace(description);
  if (type == "ByteLevel")
    return byte_level(description["add_prefix_space"].is_true(), !description["use_regex"].is_false());
  reject_tokenizer("the pre-tokenizer " + quote(type) + " is not supported");
}

}  // namespace

std::vector<PreTokenizer> make_pre_tokenizers(json::Value description) {
  std::vector<PreTokenizer> steps;
  for (const json::Value step : flatten(description, "pretokenizers"))
    steps.push_back(make_pre_tokenizer(step["type"].string(), step));
  return steps;
}

}  // namespace reckon::encoder
