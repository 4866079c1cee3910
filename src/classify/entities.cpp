#include "classify/entities.h"

#include <re2/re2.h>

#include "base/text.h"
#include "base/utf8.h"

namespace reckon::classify {
namespace {

// The lowest threshold that can be configured.
constexpr float kLeastCertainty = 0.2F;

// Letters and digits of scripts that space their words. Those take one or two bytes.
bool is_in_word(std::string_view text, size_t at) {
  const auto lead = static_cast<unsigned char>(text[utf8::boundary(text, at)]);
  return is_letter(text[at]) || is_digit(text[at]) || (lead >= 0xC3 && lead < 0xE0);
}

struct Word {
  Span span;
  uint8_t label;
  float certainty;
};

std::vector<Word> words_of(std::string_view text, std::span<const LabelledToken> tokens) {
  std::vector<Word> words;
  float pieces = 0;
  uint8_t surest = 0;
  for (auto [span, label] : tokens) {
    while (span.size() > 0 && is_space(text[span.begin])) ++span.begin;
    if (span.size() == 0) continue;
    const bool goes_on =
        !words.empty() &&
        (words.back().span.end > span.begin ||
         (words.back().span.end == span.begin && is_in_word(text, span.begin - 1) && is_in_word(text, span.begin)));
    if (!goes_on) {
      words.push_back({span, label.label, 0});
      pieces = surest = 0;
    }
    Word& word = words.back();
    word.span.end = std::max(word.span.end, span.end);
    word.certainty += (static_cast<float>(label.certainty) / UINT8_MAX - word.certainty) / ++pieces;
    if (label.certainty > surest) word.label = label.label;
    surest = std::max(surest, label.certainty);
  }
  return words;
}

bool is_name(std::string_view type) { return type == "PERSON" || type == "LOCATION" || type == "ORGANIZATION"; }

// "New" in America/New_York is no value of its own.
void widen_over_underscores(std::string_view text, Span& span) {
  const auto is_joined = [&](size_t at) { return at < text.size() && (is_letter(text[at]) || text[at] == '_'); };
  if (span.begin > 1 && text[span.begin - 1] == '_' && is_letter(text[span.begin - 2])) {
    while (span.begin > 0 && is_joined(span.begin - 1)) --span.begin;
  }
  if (text.substr(span.end - 1, 2).find('_') != std::string_view::npos && is_joined(span.end + 1)) {
    while (is_joined(span.end)) ++span.end;
  }
}

}  // namespace

bool is_name_in_code(std::string_view text, Span span, std::string_view type) {
  static const RE2 word(R"([A-Z][A-Za-z]*\.?)");
  static const RE2 file(R"(\w+\.(?:md|txt|py|[jt]sx?|go|rs|json|ya?ml|toml|sh|cpp|h|java|html|css)\b)");
  if (!is_name(type)) return false;
  const std::string_view value = text.substr(span.begin, span.size());
  re2::StringPiece onwards(text.data() + span.begin, std::min<size_t>(text.size() - span.begin, span.size() + 8));
  if (value.find_first_of(" _") == std::string_view::npos && RE2::Consume(&onwards, file)) return true;
  const bool is_member = span.begin > 1 && text[span.begin - 1] == '.' && is_letter(text[span.begin - 2]);
  return RE2::FullMatch(value, word) && is_member && span.end < text.size() && text[span.end] == '(';
}

std::vector<PiiSpan> join_entities(std::string_view text, std::span<const LabelledToken> tokens,
                                   std::span<const std::string> labels) {
  std::vector<PiiSpan> entities;
  bool is_open = false;
  for (const Word& word : words_of(text, tokens)) {
    if (word.certainty < kLeastCertainty) {
      is_open = false;
      continue;
    }
    const std::string& type = labels[word.label];
    PiiSpan* last = is_open ? &entities.back() : nullptr;
    const std::string_view gap = is_open ? text.substr(last->span.end, word.span.begin - last->span.end) : "";
    // The groups of one number often get different labels.
    const bool is_alike = is_open && (last->type == type || (gap.empty() && !is_name(type) && !is_name(last->type)));
    if (is_alike && gap.size() <= 2 && gap.find('\n') == std::string_view::npos) {
      last->span.end = word.span.end;
      last->score = std::max(last->score, word.certainty);
    } else {
      entities.push_back({word.span, type, word.certainty});
    }
    is_open = true;
  }
  constexpr std::string_view kEdges = " ,.;:\"'|<>{}[]=-/*";
  for (PiiSpan& entity : entities) {
    Span& span = entity.span;
    while (span.size() > 0 && kEdges.find(text[span.begin]) != std::string_view::npos) ++span.begin;
    while (span.size() > 0 && (kEdges.find(text[span.end - 1]) != std::string_view::npos || text[span.end - 1] == '('))
      --span.end;
    if (span.size() > 0 && is_name(entity.type)) widen_over_underscores(text, span);
  }
  std::erase_if(entities, [&](const PiiSpan& entity) {
    return entity.span.size() == 0 || is_name_in_code(text, entity.span, entity.type);
  });
  return entities;
}

void add_entities(std::vector<PiiSpan>& spans, std::vector<PiiSpan> entities) {
  std::erase_if(entities, [&](PiiSpan& entity) {
    const auto next =
        std::ranges::upper_bound(spans, entity.span.begin, {}, [](const PiiSpan& s) { return s.span.end; });
    if (next == spans.end() || next->span.begin >= entity.span.end) return false;
    if (!is_name(entity.type)) return true;
    // Of a name that touches a value, the longer side remains, less the character between them.
    const int64_t before = int64_t{next->span.begin} - entity.span.begin;
    const int64_t after = int64_t{entity.span.end} - next->span.end;
    entity.span = before > after ? Span{entity.span.begin, next->span.begin} : Span{next->span.end, entity.span.end};
    return std::max(before, after) < 3;
  });
  std::ranges::move(entities, std::back_inserter(spans));
  merge_overlaps(spans);
}

}  // namespace reckon::classify
