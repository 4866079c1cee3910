#include "classify/suspects.h"

#include "base/text.h"
#include "base/utf8.h"

namespace reckon::classify {
namespace {

// These are in log-odds, and were chosen on dev.
constexpr float kLeastOddsOfPii = -4.0F;
constexpr float kLeastOddsOfAttempt = -3.0F;
constexpr size_t kAroundAWord = 48;
constexpr size_t kScreenedPiece = 128;  // Each is screened with as much again around it.

}  // namespace

size_t cut_near(std::string_view text, size_t at) {
  constexpr size_t kReach = 32;
  if (at >= text.size()) return text.size();
  for (size_t cut = at; cut > 0 && at - cut < kReach; --cut) {
    if (is_space(text[cut - 1])) return cut;
  }
  return at < kReach ? 0 : utf8::boundary(text, at);
}

Span with_margins(std::string_view text, Span own, size_t margin) {
  return span_of(cut_near(text, own.begin - std::min<size_t>(own.begin, margin)), cut_near(text, own.end + margin));
}

std::vector<Span> suspect_parts(const Adapter& adapter, std::string_view text, std::vector<Span> certain) {
  std::vector<Span> parts = std::move(certain);
  for (const Span word : adapter.pii_screen()->suspects(text, kLeastOddsOfPii))
    parts.push_back(with_margins(text, word, kAroundAWord));
  for (size_t at = 0; at < text.size(); at += kScreenedPiece) {
    const Span piece = with_margins(text, span_of(at, at + kScreenedPiece), kScreenedPiece / 2);
    if (adapter.screen().score(text.substr(piece.begin, piece.size())) >= kLeastOddsOfAttempt) parts.push_back(piece);
  }
  std::ranges::sort(parts, {}, &Span::begin);
  std::vector<Span> merged;
  for (const Span part : parts) {
    if (merged.empty() || merged.back().end < part.begin) merged.push_back(part);
    merged.back().end = std::max(merged.back().end, part.end);
  }
  return merged;
}

}  // namespace reckon::classify
