// Text on its way to tokens. Every byte remembers where in the original it came from.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/utf8.h"
#include "json/document.h"

namespace reckon::encoder {

struct Span {
  uint32_t begin = 0;
  uint32_t end = 0;

  [[nodiscard]] uint32_t size() const { return end - begin; }
  bool operator==(const Span&) const = default;
};

inline Span span_of(size_t begin, size_t end) { return {static_cast<uint32_t>(begin), static_cast<uint32_t>(end)}; }

struct Text {
  std::string bytes;  // Always valid UTF-8.
  std::vector<Span> origins;

  void clear() {
    bytes.clear();
    origins.clear();
  }

  void push(char32_t c, Span origin) {
    utf8::append(bytes, c);
    while (origins.size() < bytes.size()) origins.push_back(origin);
  }

  void push(std::string_view characters, Span origin) {
    for (size_t at = 0; at < characters.size();) push(utf8::next(characters, at), origin);
  }

  void copy(const Text& from, Span part) {
    bytes.append(from.bytes, part.begin, part.size());
    origins.insert(origins.end(), from.origins.begin() + part.begin, from.origins.begin() + part.end);
  }

  [[nodiscard]] Span whole() const { return span_of(0, bytes.size()); }
  [[nodiscard]] std::string_view view(Span part) const {
    return std::string_view(bytes).substr(part.begin, part.size());
  }
  [[nodiscard]] Span origin(Span part) const { return {origins[part.begin].begin, origins[part.end - 1].end}; }

  // Calls visit(character, its bytes) for each character of `part`.
  template <class Visit>
  void for_each(Span part, Visit visit) const {
    for (size_t at = part.begin; at < part.end;) {
      const size_t begin = at;
      const char32_t c = utf8::next(bytes, at);
      visit(c, span_of(begin, at));
    }
  }

  // Most text is printable ASCII, which normalisers can copy. Calls plain(span) for runs of that, and other(span) for
  // the rest, which includes the character before it, since marks combine with that.
  template <class Plain, class Other>
  void for_each_run(Plain plain, Other other) const {
    const auto is_plain = [&](size_t at) { return static_cast<uint8_t>(bytes[at] - ' ') <= '~' - ' '; };
    for (size_t at = 0; at < bytes.size();) {
      const size_t begin = at;
      while (at < bytes.size() && is_plain(at)) ++at;
      const size_t end = at > begin && at < bytes.size() ? at - 1 : at;
      if (end > begin) plain(span_of(begin, end));
      while (at < bytes.size() && !is_plain(at)) ++at;
      if (at > end) other(span_of(end, at));
    }
  }
};

// The stages of tokenizer.json, in order. Each appends to an empty output.
using Normalizer = std::function<void(const Text& in, Text& out)>;
using PreTokenizer = std::function<void(Text& text, const std::vector<Span>& pieces, std::vector<Span>& words)>;

struct Piece {
  int32_t id;
  Span bytes;  // Within the word.
};
using WordModel = std::function<void(std::string_view word, std::vector<Piece>& pieces)>;

// These throw a Failure that names a component they do not support.
std::vector<Normalizer> make_normalizers(json::Value description);
std::vector<PreTokenizer> make_pre_tokenizers(json::Value description);
Normalizer make_precompiled(json::Value description);
WordModel make_wordpiece(json::Value description);
WordModel make_bpe(json::Value description);
WordModel make_unigram(json::Value description);

// The steps of a stage: none, itself, or those in its Sequence's list.
std::vector<json::Value> flatten(json::Value description, std::string_view list);

[[noreturn]] void reject_tokenizer(std::string cause);

}  // namespace reckon::encoder
