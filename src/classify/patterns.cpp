#include "classify/patterns.h"

#include <re2/re2.h>
#include <re2/set.h>

#include <deque>
#include <numeric>

#include "base/text.h"
#include "classify/pattern_table.h"

namespace reckon::classify {
namespace {

// One pass over a block tells which patterns are worth a pass of their own.
constexpr size_t kSearchedBytes = 4096;
constexpr size_t kLookAhead = 512;
constexpr size_t kLongestValue = 8192;
constexpr size_t kCueReach = 48;

RE2::Options options(bool over_bytes, bool any_case) {
  RE2::Options chosen(RE2::Quiet);
  chosen.set_encoding(over_bytes ? RE2::Options::EncodingLatin1 : RE2::Options::EncodingUTF8);
  chosen.set_case_sensitive(!any_case);
  chosen.set_max_mem(32 * kMiB);
  return chosen;
}

bool comes_before(const RE2& cue, std::string_view text, size_t at) {
  const size_t from = at - std::min(at, kCueReach);
  return cue.Match(text.substr(0, at), from, at, RE2::UNANCHORED, nullptr, 0);
}

bool is_alphanumeric(char c) { return is_letter(c) || is_digit(c); }

// Not the middle of a longer word, or of a number such as 1.2.3.4.5.
bool stands_alone(std::string_view text, Span span) {
  const auto at = [&](size_t index) { return index < text.size() ? text[index] : ' '; };
  const auto joins = [&](char own, char next, char beyond) {
    return (is_alphanumeric(own) && is_alphanumeric(next)) ||
           (is_digit(own) && (next == '.' || next == '-') && is_digit(beyond));
  };
  const size_t begin = span.begin;
  const bool is_signed = at(begin) == '+' && is_alphanumeric(at(begin - 1));
  return !is_signed && !joins(at(begin), at(begin - 1), at(begin - 2)) &&
         !joins(at(span.end - 1), at(span.end), at(span.end + 1));
}

bool may_be_long(std::string_view type) { return type == "SECRET" || type == "EMAIL_ADDRESS"; }

// Most values start and end with a letter or digit, and must stand alone. With that in the expression, the inside of a
// hash or of a long number matches nothing, and the automaton stays small.
std::string as_whole_words(const PatternRow& row) {
  if (may_be_long(row.type) || row.type == "PHONE_NUMBER") return std::string(row.regex);
  return concat("(?:^|[^A-Za-z0-9])(?:", row.regex, ")(?:$|[^A-Za-z0-9])");
}

struct Pattern {
  Pattern(const PatternRow& row, bool built_in)
      : type(row.type), regex(row.regex, options(built_in, false)), check(row.check), is_built_in(built_in) {
    if (!row.cue.empty()) cue.emplace(row.cue, options(built_in, true));
  }

  std::string type;
  RE2 regex;
  bool (*check)(std::string_view);
  bool is_built_in;
  std::optional<RE2> cue;
  int cue_index = -1;  // Among the built-in cues.
};

// Which of a set's expressions may be in a text. It looks when it is first asked.
class Matches {
 public:
  Matches(const RE2::Set& set, std::string_view text) : set_(set), text_(text) {}

  bool has(int index) {
    if (!std::exchange(has_looked_, true)) set_.Match(text_, &present_, &error_);
    return error_.kind != RE2::Set::kNoError || std::ranges::count(present_, index) > 0;
  }

 private:
  const RE2::Set& set_;
  std::string_view text_;
  bool has_looked_ = false;
  std::vector<int> present_;
  RE2::Set::ErrorInfo error_{};
};

}  // namespace

struct Patterns::Compiled {
  std::deque<Pattern> patterns;
  RE2::Set any{options(true, false), RE2::UNANCHORED};  // Of the built-in ones.
  RE2::Set cues{options(true, true), RE2::UNANCHORED};
  RE2 impersonal{kImpersonalCue, options(true, true)};
  RE2 version{kVersionCue, options(true, true)};
  RE2 hash{R"([0-9a-f]{32,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", options(true, true)};
  RE2 time{R"((?:19|20)\d\d-[01]\d-[0-3]\d.*|\d{1,2}:\d\d.*)", options(true, true)};
  std::optional<RE2> allowed;

  // The match, or as much of it as passes: a value in groups may have taken in a word that follows it.
  [[nodiscard]] std::optional<Span> accept(const Pattern& pattern, std::string_view text, Span span) const {
    const auto has_cue = [&] { return !pattern.cue || comes_before(*pattern.cue, text, span.begin); };
    if (span.size() == 0) return std::nullopt;
    if (!pattern.is_built_in) return has_cue() ? std::optional(span) : std::nullopt;
    const bool may_shorten = pattern.check == check::iban || pattern.check == check::phone;
    for (;;) {
      const std::string_view value = text.substr(span.begin, span.size());
      // A password may be joined to its flag, as in `mysql -psecret`.
      if ((pattern.check == check::literal_secret || stands_alone(text, span)) &&
          (pattern.check == nullptr || pattern.check(value)))
        break;
      if (!may_shorten || value.rfind(' ') == std::string_view::npos) return std::nullopt;
      span.end = span.begin + static_cast<uint32_t>(value.rfind(' '));
    }
    if (!has_cue()) return std::nullopt;
    if (pattern.check == check::iban && RE2::FullMatch(text.substr(span.begin, span.size()), hash)) return std::nullopt;
    if (pattern.check == check::ip_address && comes_before(version, text, span.begin)) return std::nullopt;
    const bool is_number = is_digit(text[span.begin]) && pattern.check != check::email;
    return is_number && !pattern.cue && comes_before(impersonal, text, span.begin) ? std::nullopt : std::optional(span);
  }

  void search(const Pattern& pattern, std::string_view text, Span block, std::vector<PiiSpan>& found) const {
    const size_t reach = !pattern.is_built_in || may_be_long(pattern.type) ? kLongestValue : kLookAhead;
    const size_t end = std::min(text.size(), block.end + reach);
    const int groups = pattern.regex.NumberOfCapturingGroups() > 0 && pattern.is_built_in ? 2 : 1;
    re2::StringPiece match[2];
    for (size_t at = block.begin;
         at < block.end && pattern.regex.Match(text, at, end, RE2::UNANCHORED, match, groups);) {
      const auto begin = static_cast<size_t>(match[groups - 1].data() - text.data());
      if (static_cast<size_t>(match[0].data() - text.data()) >= block.end) return;
      const auto accepted = accept(pattern, text, span_of(begin, begin + match[groups - 1].size()));
      if (accepted) found.push_back({*accepted, pattern.type});
      // A value may start at a later word of what was turned down.
      at = accepted ? accepted->end : begin + std::min(match[groups - 1].size(), match[groups - 1].find(' ')) + 1;
      // None starts inside a word.
      if (!pattern.is_built_in || groups > 1) continue;
      while (at < block.end && is_alphanumeric(text[at - 1]) && is_alphanumeric(text[at])) ++at;
    }
  }
};

Patterns::Patterns(const config::PiiPatterns& own) : compiled_(std::make_unique<Compiled>()) {
  for (const PatternRow& row : kPatternTable) {
    Pattern& pattern = compiled_->patterns.emplace_back(row, true);
    compiled_->any.Add(as_whole_words(row), nullptr);
    // A cue that must end at its value may end anywhere in a block.
    if (pattern.cue) pattern.cue_index = compiled_->cues.Add(row.cue.substr(0, row.cue.rfind('$')), nullptr);
  }
  compiled_->cues.Compile();
  compiled_->any.Compile();
  for (const auto& pattern : own.added)
    compiled_->patterns.emplace_back(PatternRow{pattern.type, pattern.regex, nullptr, pattern.cue}, false);
  if (!own.allowed.empty())
    compiled_->allowed.emplace(concat("(?:", join(own.allowed, ")|(?:"), ")"), options(false, true));
}

Patterns::~Patterns() = default;

std::vector<PiiSpan> Patterns::find(std::string_view text, size_t most) const {
  std::vector<PiiSpan> found;
  for (size_t begin = 0; begin < text.size() && found.size() < most; begin += kSearchedBytes) {
    const size_t lead = std::min(begin, kCueReach);
    Matches values(compiled_->any, text.substr(begin, kSearchedBytes + kLookAhead));
    Matches cues(compiled_->cues, text.substr(begin - lead, lead + kSearchedBytes));
    for (size_t i = 0; i < compiled_->patterns.size(); ++i) {
      const Pattern& pattern = compiled_->patterns[i];
      if (pattern.is_built_in && (!values.has(static_cast<int>(i)) || (pattern.cue && !cues.has(pattern.cue_index))))
        continue;
      compiled_->search(pattern, text, span_of(begin, std::min(text.size(), begin + kSearchedBytes)), found);
    }
  }
  merge_overlaps(found);
  return found;
}

bool Patterns::is_plausible(std::string_view text, const PiiSpan& found) const {
  const std::string_view value = text.substr(found.span.begin, found.span.size());
  const std::string& type = found.type;
  const size_t digits = check::digits_of(value).size();
  const bool has_letters = std::ranges::any_of(value, [](char c) { return is_letter(c) || c < 0; });
  if (type == "EMAIL_ADDRESS")
    return value.find('@') != std::string_view::npos ? check::email(value)
                                                     : value.find(" at ") != std::string_view::npos;
  if (type == "PERSON" || type == "ORGANIZATION" || type == "USERNAME") return has_letters && value.size() > 1;
  if (type == "DATE_TIME") return digits >= 2;
  if (comes_before(compiled_->impersonal, text, found.span.begin) || RE2::FullMatch(value, compiled_->time))
    return false;
  if (type == "LOCATION") return has_letters ? value.size() > 1 : digits >= 3;
  if (type == "SECRET")
    return value.size() >= 4 && check::literal_secret(value) && !RE2::FullMatch(value, compiled_->hash);
  if (type == "ID") return digits >= 4 && !RE2::FullMatch(value, compiled_->hash);
  return digits >= (type == "CREDIT_CARD" ? 12 : 7);
}

bool Patterns::is_allowed(std::string_view value) const {
  return compiled_->allowed && RE2::FullMatch(value, *compiled_->allowed);
}

std::vector<std::string> Patterns::types() const {
  std::vector<std::string> names;
  names.reserve(compiled_->patterns.size());
  for (const Pattern& pattern : compiled_->patterns) names.push_back(pattern.type);
  return names;
}

void merge_overlaps(std::vector<PiiSpan>& spans) {
  std::ranges::stable_sort(spans, {}, [](const PiiSpan& found) { return found.span.begin; });
  std::vector<PiiSpan> merged;
  for (PiiSpan& next : spans) {
    if (merged.empty() || merged.back().span.end <= next.span.begin) {
      merged.push_back(std::move(next));
      continue;
    }
    PiiSpan& last = merged.back();
    if (next.span.size() > last.span.size()) last.type = std::move(next.type);
    last.span.end = std::max(last.span.end, next.span.end);
    last.score = std::max(last.score, next.score);
  }
  spans = std::move(merged);
}

}  // namespace reckon::classify
