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

  // Most text is printable ASCII, where only the case can change.
  [[nodiscard]] bool try_ascii(const Text& in, Text& out) const {
    unsigned unusual = 0;
    for (const char c : in.bytes) unusual |= (c < ' ' || c > '~') && c != '\n' && c != '\t' && c != '\r' ? 1 : 0;
    if (unusual != 0) return false;
    out = in;
    for (char& c : out.bytes) c = clean && c < ' ' ? ' ' : c;
    for (char& c : out.bytes) c = lowercase ? lower(c) : c;
    return true;
  }

  void operator()(const Text& in, Text& out) const {
    if (try_ascii(in, out)) return;
    Text cleaned;
    in.for_each(in.whole(), [&](char32_t c, Span at) {
      if (clean && (c < ' ' || c > '~')) {
        if (c != '\t' && c != '\n' && c != '\r' && (c == utf8::kReplacement || unicode::is_control(c))) return;
        if (unicode::is_space(c)) c = ' ';
      }
      const bool spaced = space_chinese && c >= 0x3400 && is_chinese(c);
      if (spaced) cleaned.push(' ', in.origin(at));
      cleaned.push(c, in.origin(at));
      if (spaced) cleaned.push(' ', in.origin(at));
    });
    Text decomposed;
    if (strip_accents) unicode::decompose(cleaned, decomposed);
    const Text& text = strip_accents ? decomposed : cleaned;
    text.for_each(text.whole(), [&](char32_t c, Span at) {
      if (strip_accents && unicode::is_accent(c)) return;
      lowercase ? unicode::push_lower(c, text.origin(at), out) : out.push(c, text.origin(at));
    });
  }
};

void add_normalizers(json::Value description, std::vector<Normalizer>& steps) {
  const std::string type = description["type"].string();
  if (type == "Sequence") {
    for (const json::Value step : description["normalizers"].items()) add_normalizers(step, steps);
  } else if (type == "BertNormalizer") {
    const bool lowercase = description["lowercase"].is_true();
    const json::Value accents = description["strip_accents"];
    steps.emplace_back(BertNormalizer{description["clean_text"].is_true(),
                                      description["handle_chinese_chars"].is_true(),
                                      accents.is_set() ? accents.is_true() : lowercase, lowercase});
  } else if (description.is_set()) {
    reject_tokenizer("the normalizer " + quote(type) + " is not supported");
  }
}

}  // namespace

std::vector<Normalizer> make_normalizers(json::Value description) {
  std::vector<Normalizer> steps;
  add_normalizers(description, steps);
  return steps;
}

}  // namespace reckon::encoder
