#include "classify/window.h"

namespace reckon::classify {
namespace {

constexpr size_t kOverlapTokens = 24;

bool is_capital(std::string_view word, size_t at) { return at < word.size() && word[at] >= 'A' && word[at] <= 'Z'; }

// An uncased tokenizer drops letter case and line breaks. training/batches.py must agree.
void add_shapes(std::string_view text, encoder::Tokens& tokens) {
  size_t previous_end = 0;
  for (size_t i = 0; i < tokens.ids.size(); ++i) {
    const encoder::Span span = tokens.offsets[i];
    if (span.size() == 0) continue;
    const std::string_view word = text.substr(span.begin, span.size());
    const std::string_view gap = text.substr(previous_end, span.begin - std::min<size_t>(previous_end, span.begin));
    const int capitals = is_capital(word, 0) ? 1 + static_cast<int>(is_capital(word, 1)) : 0;
    const int before =
        previous_end == 0 || gap.find('\n') != std::string_view::npos ? 2 : static_cast<int>(gap.empty());
    tokens.ids[i] |= (capitals + 3 * before) << encoder::kShapeShift;
    previous_end = span.end;
  }
}

Window tokenize(const encoder::Encoder& encoder, std::string_view text, size_t max_tokens) {
  encoder::Tokens tokens = encoder.tokenizer().encode_plainly(text, max_tokens);
  if (!encoder.transformer().shapes.empty()) add_shapes(text, tokens);
  return {std::move(tokens.ids), std::move(tokens.offsets)};
}

size_t window_tokens(const encoder::Encoder& encoder) {
  return std::min(kWindowTokens, encoder.transformer().max_tokens);
}

}  // namespace

Window first_window(const encoder::Encoder& encoder, std::string_view text) {
  return tokenize(encoder, text, window_tokens(encoder));
}

std::vector<Window> all_windows(const encoder::Encoder& encoder, std::string_view text) {
  const Window whole = tokenize(encoder, text, SIZE_MAX);
  if (whole.ids.size() <= window_tokens(encoder)) return {whole};
  size_t first = 0;
  size_t last = whole.ids.size();
  while (first < last && whole.offsets[first].end == 0) ++first;
  while (last > first && whole.offsets[last - 1].end == 0) --last;
  const size_t room = window_tokens(encoder) - first - (whole.ids.size() - last);
  const size_t margin = std::min(kOverlapTokens / 2, room / 4);
  const size_t inner = last - first - 2 * margin;
  std::vector<Window> windows((inner + room - 2 * margin - 1) / (room - 2 * margin));
  for (size_t n = 0; n < windows.size(); ++n) {
    const size_t begin = first + inner * n / windows.size();
    const size_t end = first + inner * (n + 1) / windows.size() + 2 * margin;
    for (size_t i = 0; i < whole.ids.size(); ++i) {
      if (i >= first && i < last && (i < begin || i >= end)) continue;
      const bool is_own = (n == 0 || i >= begin + margin) && (n + 1 == windows.size() || i + margin < end);
      windows[n].ids.push_back(whole.ids[i]);
      windows[n].offsets.push_back(is_own ? whole.offsets[i] : encoder::Span());
    }
  }
  return windows;
}

}  // namespace reckon::classify
