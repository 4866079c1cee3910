#include "guards/masking.h"

#include "base/crypto.h"
#include "base/text.h"
#include "classify/entities.h"

namespace reckon::guards {
namespace {

constexpr size_t kShortestRepeat = 3;
// These bound the work for each word of a text.
constexpr size_t kMostValuesPerWord = 64;
constexpr size_t kMostWordsPerValue = 128;
constexpr size_t kPseudonymDigits = 16;
constexpr size_t kLongestPlaceholder = 64;

bool is_word_byte(char c) { return is_letter(c) || is_digit(c); }

// The next run of ASCII letters and digits, or one other character outside ASCII.
std::string_view next_word(std::string_view text, size_t& at) {
  while (at < text.size() && !is_word_byte(text[at]) && static_cast<unsigned char>(text[at]) < 0xC0) ++at;
  const size_t begin = at;
  if (at < text.size() && !is_word_byte(text[at])) return text.substr(at++, 2);
  while (at < text.size() && is_word_byte(text[at])) ++at;
  return text.substr(begin, at - begin);
}

std::string key_of(std::string_view value, bool is_json_number) { return concat(is_json_number ? 'n' : 't', value); }

bool is_pseudonym(std::string_view name) { return name.size() - name.rfind('_') - 2 == kPseudonymDigits; }

}  // namespace

std::string Pseudonyms::pseudonym(std::string_view type, std::string_view value) {
  static const std::string own_key = random_hex(32);
  const std::string digest =
      hmac(secret_.empty() ? own_key : secret_, concat("pseudonym ", static_cast<uint32_t>(tenant_), ' ', value));
  std::string name = concat('[', type, '_', digest.substr(0, kPseudonymDigits), ']');
  masked_[name] = value;
  return name;
}

Placeholders::Placeholders(const api::MaskedValues* earlier, size_t first_number) : first_number_(first_number) {
  if (earlier == nullptr) return;
  masked_ = *earlier;
  for (const auto& [name, value] : masked_) {
    if (name.starts_with('"') || is_pseudonym(name)) continue;
    by_value_[key_of(value, masked_.contains(concat('"', name, '"')))] = name;
    learn(name.substr(1, name.rfind('_') - 1), value);
  }
}

void Placeholders::learn(std::string_view type, std::string_view value) {
  size_t at = 0;
  const std::string_view word = next_word(value, at);
  if (value.size() < kShortestRepeat || word.empty()) return;
  for (size_t words = 1; !next_word(value, at).empty();) {
    if (++words > kMostWordsPerValue) return;
  }
  std::list<Known>& alike = by_first_word_[std::string(word)];
  if (alike.size() == kMostValuesPerWord || std::ranges::count(alike, value, &Known::value) > 0) return;
  const auto shorter =
      std::ranges::find_if(alike, [&](const Known& known) { return known.value.size() < value.size(); });
  alike.insert(shorter, {std::string(value), std::string(type), static_cast<size_t>(word.data() - value.data())});
}

void Placeholders::add_repeats(std::string_view text, std::vector<api::Replacement>& replacements) {
  for (size_t open = text.find('['); open != std::string_view::npos; open = text.find('[', open + 1)) {
    const std::string_view ahead = text.substr(open, kLongestPlaceholder);
    const std::string_view name = ahead.substr(0, ahead.find(']') + 1);
    if (name.find('_') != std::string_view::npos && is_digit(name[name.size() - 2])) taken_.emplace(name);
  }
  for (const api::Replacement& one : replacements) learn(one.label, text.substr(one.begin, one.end - one.begin));
  for (size_t at = 0; at < text.size() && !by_first_word_.empty();) {
    const std::string_view word = next_word(text, at);
    const auto alike = by_first_word_.find(std::string(word));
    if (alike == by_first_word_.end()) continue;
    const auto start = static_cast<size_t>(word.data() - text.data());
    for (const Known& known : alike->second) {
      if (known.lead > start || !text.substr(start - known.lead).starts_with(known.value)) continue;
      const size_t end = start - known.lead + known.value.size();
      if (end < text.size() && is_word_byte(text[end]) && is_word_byte(text[end - 1])) continue;
      if (classify::is_name_in_code(text, classify::span_of(start - known.lead, end), known.type)) continue;
      replacements.push_back({start - known.lead, end, known.type});
      at = end;
      break;
    }
  }
  std::ranges::stable_sort(replacements, {}, &api::Replacement::begin);
  std::vector<api::Replacement> merged;
  for (const api::Replacement& one : replacements) {
    if (merged.empty() || merged.back().end <= one.begin) merged.push_back(one);
    merged.back().end = std::max(merged.back().end, one.end);
  }
  replacements = std::move(merged);
}

std::string Placeholders::placeholder(std::string_view type, std::string_view value, bool is_json_number) {
  std::string& name = by_value_[key_of(value, is_json_number)];
  if (!name.empty()) return name;
  size_t& count = counts_[std::string(type)];
  while (name.empty() || taken_.contains(name) || masked_.contains(name))
    name = concat('[', type, '_', first_number_ + count++, ']');
  if (is_json_number) masked_[concat('"', name, '"')] = value;
  masked_[name] = value;
  return name;
}

}  // namespace reckon::guards
