#include <re2/re2.h>

#include <memory>

#include "base/text.h"
#include "encoder/tokenizer/text.h"
#include "encoder/tokenizer/unicode.h"

namespace reckon::encoder {
namespace {

bool is_chinese(char32_t c) {
  constexpr std::pair<char32_t, char32_t> kBlocks[] = {{0x4E00, 0x9FFF},   {0x3400, 0x4DBF},   {0x20000, 0x2A6DF},
                                                       {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0xF900, 0xFAFF},
                                                       {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(kBlocks, [c](auto block) { return c >= block.first && c <= block.second; });
}

struct BertNormalizer {
  bool clean;
  bool space_chinese;
  bool strip_accents;
  bool lowercase;

  void operator()(const Text& in, Text& out) const {
    in.for_each_run([&](Span plain) { copy_plain(in, plain, out); }, [&](Span other) { rewrite(in, other, out); });
  }

  void copy_plain(const Text& in, Span part, Text& out) const {
    out.copy(in, part);
    if (!lowercase) return;
    for (char& c : std::span(out.bytes).last(part.size())) c = lower(c);
  }

  void rewrite(const Text& in, Span part, Text& out) const {
    thread_local std::vector<unicode::Character> characters;
    characters.clear();
    const auto add = [&](char32_t c, Span origin) {
      strip_accents ? unicode::push_decomposed(c, origin, /*compatible=*/false, characters)
                    : characters.push_back({c, origin});
    };
    in.for_each(part, [&](char32_t c, Span at) {
      if (clean && c != '\t' && c != '\n' && c != '\r' && (c == utf8::kReplacement || unicode::is_control(c))) return;
      const bool spaced = space_chinese && c >= 0x3400 && is_chinese(c);
      if (spaced) add(' ', in.origin(at));
      add(clean && unicode::is_space(c) ? U' ' : c, in.origin(at));
      if (spaced) add(' ', in.origin(at));
    });
    unicode::order_marks(characters);
    for (const unicode::Character& character : characters) {
      if (strip_accents && unicode::is_accent(character.c)) continue;
      lowercase ? unicode::push_lower(character.c, character.origin, out) : out.push(character.c, character.origin);
    }
  }
};

Normalizer normal_form(bool compatible, bool composed) {
  return [=](const Text& in, Text& out) {
    in.for_each_run([&](Span plain) { out.copy(in, plain); },
                    [&](Span other) {
                      thread_local std::vector<unicode::Character> characters;
                      characters.clear();
                      in.for_each(other, [&](char32_t c, Span at) {
                        unicode::push_decomposed(c, in.origin(at), compatible, characters);
                      });
                      unicode::order_marks(characters);
                      if (composed) unicode::compose(characters);
                      for (const unicode::Character& character : characters) out.push(character.c, character.origin);
                    });
  };
}

void lowercase(const Text& in, Text& out) {
  in.for_each(in.whole(), [&](char32_t c, Span at) { unicode::push_lower(c, in.origin(at), out); });
}

void strip_marks(const Text& in, Text& out) {
  in.for_each(in.whole(), [&](char32_t c, Span at) {
    if (!unicode::is_mark(c)) out.copy(in, at);
  });
}

Normalizer strip(bool left, bool right) {
  return [=](const Text& in, Text& out) {
    std::optional<Span> inner;
    in.for_each(in.whole(), [&](char32_t c, Span at) {
      if (!unicode::is_space(c)) inner = Span{inner.value_or(at).begin, at.end};
    });
    if (inner) out.copy(in, {left ? inner->begin : 0, right ? inner->end : in.whole().end});
  };
}

Normalizer replace(json::Value description) {
  const json::Value pattern = description["pattern"];
  const std::string source =
      pattern["Regex"].is_set() ? pattern["Regex"].string() : RE2::QuoteMeta(pattern["String"].string());
  const auto expression = std::make_shared<RE2>(source, RE2::Quiet);
  // RE2's classes such as \s are ASCII only, where the file means Unicode.
  if (!expression->ok() || RE2::FullMatch("", *expression) ||
      (pattern["Regex"].is_set() && RE2::PartialMatch(source, R"(\\[sSwWdDbBC])"))) {
    reject_tokenizer("the normalizer \"Replace\" is not supported with the pattern " + quote(source));
  }
  return [expression, content = description["content"].string()](const Text& in, Text& out) {
    size_t at = 0;
    re2::StringPiece match;
    while (expression->Match(in.bytes, at, in.bytes.size(), RE2::UNANCHORED, &match, 1) && !match.empty()) {
      const auto begin = static_cast<size_t>(match.data() - in.bytes.data());
      out.copy(in, span_of(at, begin));
      at = begin + match.size();
      out.push(content, in.origin(span_of(begin, at)));
    }
    out.copy(in, span_of(at, in.bytes.size()));
  };
}

Normalizer make_normalizer(const std::string& type, json::Value description) {
  if (type == "BertNormalizer") {
    const bool lowercases = description["lowercase"].is_true();
    const json::Value accents = description["strip_accents"];
    return BertNormalizer{description["clean_text"].is_true(), description["handle_chinese_chars"].is_true(),
                          accents.is_set() ? accents.is_true() : lowercases, lowercases};
  }
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD")
    return normal_form(type[2] == 'K', type.back() == 'C');
  if (type == "Precompiled") return make_precompiled(description);
  if (type == "Replace") return replace(description);
  if (type == "Strip") return strip(description["strip_left"].is_true(), description["strip_right"].is_true());
  if (type == "Lowercase") return lowercase;
  if (type == "StripAccents") return strip_marks;
  reject_tokenizer("the normalizer " + quote(type) + " is not supported");
}

}  // namespace

std::vector<Normalizer> make_normalizers(json::Value description) {
  std::vector<Normalizer> steps;
  for (const json::Value step : flatten(description, "normalizers"))
    steps.push_back(make_normalizer(step["type"].string(), step));
  return steps;
}

}  // namespace reckon::encoder
