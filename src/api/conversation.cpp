#include "api/conversation.h"

#include <cstring>

#include "api/own_words.h"
#include "base/hash.h"
#include "base/text.h"
#include "json/writer.h"

namespace reckon::api {
namespace {

constexpr size_t kLongestFollowUp = 80;
// Enough of a turn's two ends to tell it from others.
constexpr size_t kKeyBytes = 256;

constexpr std::string_view kPointing =
    " why it that this those again more else continue on elaborate explain sure really wrong next further step instead "
    "about"
    " yes no yeah ok okay right recheck retry finish proceed detail details simpler shorter so and but same example ";
constexpr std::string_view kPlainWords =
    " a an the is are was were be do does did not t s don doesn didn isn can could would will you your i me we my "
    "please how"
    " what which where come go going keep ahead try check show tell give say mean get understand think in of to for "
    "with by"
    " if then now one other another way last first second part answer work works true correct still bit little some "
    "just double follow there faster quicker easier better alternative method approach verify proof solution result ";
// These take up what went before, whatever comes after them.
constexpr std::string_view kOpenings[] = {"what about ", "how about ", "and for ",
                                          "same for ",   "do it for ", "do the same "};

std::string_view unquoted(std::string_view raw) { return raw.substr(1, raw.size() - 2); }

uint64_t extend_key(uint64_t key, std::string_view raw) {
  if (raw.empty()) return key;
  const std::string_view end = raw.substr(raw.size() - std::min(raw.size(), kKeyBytes));
  return hash64(raw.substr(0, kKeyBytes), hash64(end, key + raw.size()));
}

// A message in which the person says something.
struct Turn {
  std::optional<std::string> words;  // Nothing if `plain` is all that it has, which then need not be decoded yet.
  json::Value plain;
  uint64_t key = 0;

  [[nodiscard]] std::string text(size_t most = SIZE_MAX) const {
    if (words) return words->substr(0, most);
    std::string decoded;
    plain.append_string(decoded, most);
    return decoded;
  }
};

// Some agents end the last message with rules from their system prompt. This is its length without them, undecoded.
size_t length_without_rules(std::string_view raw, const View& view) {
  constexpr size_t kShortestRules = 100;
  if (raw.size() <= kShortestRules) return raw.size();
  for (const Segment& segment : view.segments) {
    if (segment.role != Role::kSystem) break;
    const std::string_view system = segment.text.raw();
    const void* found = memmem(system.data(), system.size(), raw.end() - kShortestRules, kShortestRules);
    if (found == nullptr) continue;
    const std::string_view before(system.data(), static_cast<const char*>(found) + kShortestRules);
    const auto differs = std::mismatch(raw.rbegin(), raw.rend(), before.rbegin(), before.rend()).first;
    const auto own = static_cast<size_t>(raw.rend() - differs);
    // The cut is at a line break, which is never inside an escape or a character.
    const size_t cut = raw.find("\\n", own);
    if (own > 0 && cut != std::string_view::npos && raw[cut - 1] != '\\') return cut;
  }
  return raw.size();
}

// A tag counts only if it is closed or opens the text. Some JSON writers escape the bracket or the slash.
bool may_have_tags(std::string_view raw) {
  // Backslashes are far more common than this digit, and each one would restart the search.
  for (size_t at = raw.find('3', 4); at != std::string_view::npos; at = raw.find('3', at + 1)) {
    if (raw.substr(at - 4, 4) == "\\u00") return true;
  }
  for (size_t at = raw.find('<'); at != std::string_view::npos; at = raw.find('<', at + 1)) {
    if (at == 0 || raw.substr(at + 1, 1) == "/" || raw.substr(at + 1, 1) == "\\") return true;
  }
  return false;
}

std::optional<Turn> read_turn(std::span<const Segment> segments, bool follows_other_text, bool is_last,
                              const View& view) {
  if (segments.size() == 1 && segments[0].role == Role::kUser) {
    const std::string_view raw = unquoted(segments[0].text.raw());
    if (const size_t own = is_last ? length_without_rules(raw, view) : raw.size(); own < raw.size()) {
      const std::string text = json::Document::parse(concat('"', raw.substr(0, own), '"')).or_throw().root().string();
      return Turn{own_words({&text, 1}, false)};
    }
    if (!may_have_tags(raw)) return trim(raw).empty() ? std::nullopt : std::optional(Turn{{}, segments[0].text});
  }
  std::vector<std::string> parts;
  for (const Segment& segment : segments) {
    if (segment.role == Role::kUser) parts.push_back(segment.text.string());
    follows_other_text = follows_other_text || segment.role == Role::kTool;
  }
  std::string words = own_words(parts, follows_other_text);
  return words.empty() ? std::nullopt : std::optional(Turn{std::move(words)});
}

std::vector<Turn> read_turns(const View& view) {
  std::vector<Turn> turns;
  turns.reserve(view.segments.size() / 2 + 1);
  uint64_t key = 0;
  bool follows_other_text = false;
  const auto last = std::find_if(view.segments.rbegin(), view.segments.rend(),
                                 [](const Segment& segment) { return segment.role == Role::kUser; });
  for (std::span rest(view.segments); !rest.empty();) {
    const auto end = std::ranges::find_if(rest, [&](const Segment& segment) { return segment.turn != rest[0].turn; });
    const std::span own(rest.begin(), end);
    rest = rest.subspan(own.size());
    if (own[0].role == Role::kSystem) {
      for (const Segment& segment : own) {
        for (const std::string_view piece : without_billing_line(segment.text)) key = extend_key(key, piece);
      }
      continue;
    }
    const bool is_last = last != view.segments.rend() && last->turn == own[0].turn;
    std::optional<Turn> turn = read_turn(own, follows_other_text, is_last, view);
    // A message without text, such as a tool call, has no segments, so the turns' numbers tell what is adjacent.
    follows_other_text = (turn || own[0].role == Role::kTool) && !rest.empty() && rest[0].turn == own[0].turn + 1;
    if (!turn) continue;
    key = extend_key(key, unquoted(turn->words ? std::string_view(json::quoted(*turn->words)) : turn->plain.raw()));
    turn->key = key;
    turns.push_back(std::move(*turn));
  }
  return turns;
}

// The chore may also be all of a short system prompt, with the chat as the user's message.
bool has_chore_as_system_prompt(const View& view) {
  constexpr size_t kLongestChore = 2048;
  if (view.segments.empty() || view.segments[0].role != Role::kSystem) return false;
  const json::Value text = view.segments[0].text;
  return text.raw().size() <= kLongestChore && is_chore(std::string_view(text.string()).substr(0, kLongestChore / 8));
}

}  // namespace

bool is_follow_up(std::string_view text) {
  if (text.size() > kLongestFollowUp) return false;
  std::string plain = lower(text);
  std::ranges::replace_if(plain, [](char c) { return c > 0 && !is_letter(c) && !is_digit(c); }, ' ');
  const auto opens = [rest = trim(plain)](std::string_view opening) {
    return rest.substr(rest.starts_with("now ") ? 4 : 0).starts_with(opening);
  };
  if (text.size() <= kLongestFollowUp / 2 && std::ranges::any_of(kOpenings, opens)) return true;
  size_t pointing = 0;
  size_t own = 0;
  for (const std::string_view word : split(plain, ' ')) {
    if (word.empty() || lists_word(kPlainWords, word)) continue;
    if (lists_word(" thanks thank thx bye hi hello ", word)) own += 2;
    ++(lists_word(kPointing, word) ? pointing : own);
  }
  return own <= std::min<size_t>(pointing, 1) && !plain.starts_with("how are you");
}

Conversation read_conversation(const View& view) {
  std::vector<Turn> turns = read_turns(view);
  Conversation conversation{.goes_on = view.in_tool_loop};
  if (turns.empty()) return conversation;
  const auto drop_follow_ups = [&] {
    const size_t before = turns.size();
    while (turns.size() > 1 && is_follow_up(turns.back().text(2 * kLongestFollowUp))) turns.pop_back();
    return turns.size() < before;
  };
  conversation.first_key = turns[0].key;
  conversation.goes_on = drop_follow_ups() || conversation.goes_on;
  conversation.question = turns.back().text();
  conversation.is_chore = !view.has_tools && (is_chore(conversation.question) || has_chore_as_system_prompt(view));
  conversation.key = turns.back().key;
  conversation.goes_on =
      conversation.goes_on || (!view.earlier_response.empty() && is_follow_up(conversation.question));
  turns.pop_back();
  drop_follow_ups();
  if (!turns.empty()) conversation.earlier_key = turns.back().key;
  return conversation;
}

}  // namespace reckon::api
