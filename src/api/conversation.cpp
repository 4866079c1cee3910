#include "api/conversation.h"

#include "base/hash.h"
#include "base/text.h"

namespace reckon::api {
namespace {

constexpr size_t kLongestFollowUp = 80;
// Enough of a turn's two ends to tell it from others.
constexpr size_t kKeyBytes = 256;

constexpr std::string_view kPointing =
    " why it that this those again more else continue on elaborate explain sure really wrong next further step instead "
    "about"
    " yes no yeah ok okay right recheck retry finish proceed detail details simpler shorter so and but same example ";
constexpr std::string_view kPlain =
    " a an the is are was were be do does did not t s don doesn didn isn can could would will you your i me we my "
    "please how"
    " what which where come go going keep ahead try check show tell give say mean get understand think in of to for "
    "with by"
    " if then now one other another way last first second part answer work works true correct still bit little some "
    "just double follow there faster quicker easier better alternative method approach verify proof solution result ";
// These take up what went before, whatever comes after them.
constexpr std::string_view kOpenings[] = {"what about ", "how about ", "and for ",
                                          "same for ",   "do it for ", "do the same "};

bool lists(std::string_view words, std::string_view word) {
  return words.find(concat(' ', word, ' ')) != std::string_view::npos;
}

// Coding agents add notes of their own to the user's turn.
bool is_users_own(const Segment& segment) {
  return segment.role == Role::kUser && !segment.text.raw().starts_with("\"<system-reminder>");
}

uint64_t extend_key(uint64_t key, std::string_view raw) {
  if (raw.empty()) return key;
  const std::string_view end = raw.substr(raw.size() - std::min(raw.size(), kKeyBytes));
  return hash64(raw.substr(0, kKeyBytes), hash64(end, key + raw.size()));
}

struct Turn {
  std::span<const Segment> segments;
  uint64_t key;

  [[nodiscard]] std::string text(size_t most = SIZE_MAX) const {
    std::string joined;
    for (const Segment& segment : segments) {
      if (is_users_own(segment)) segment.text.append_string(joined += joined.empty() ? "" : "\n", most);
    }
    return joined;
  }
};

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
    if (word.empty() || lists(kPlain, word)) continue;
    if (lists(" thanks thank thx bye hi hello ", word)) own += 2;
    ++(lists(kPointing, word) ? pointing : own);
  }
  return own <= std::min<size_t>(pointing, 1) && !plain.starts_with("how are you");
}

Conversation read_conversation(const View& view) {
  std::vector<Turn> turns;
  uint64_t key = 0;
  for (std::span rest(view.segments); !rest.empty();) {
    const auto end = std::ranges::find_if(rest, [&](const Segment& segment) { return segment.turn != rest[0].turn; });
    Turn turn{{rest.begin(), end}, 0};
    rest = rest.subspan(turn.segments.size());
    for (const Segment& segment : turn.segments) {
      if (segment.role != Role::kSystem && !is_users_own(segment)) continue;
      if (segment.role == Role::kSystem) {
        for (const std::string_view piece : without_billing_line(segment.text)) key = extend_key(key, piece);
      } else {
        key = extend_key(key, segment.text.raw());
      }
    }
    turn.key = key;
    if (std::ranges::any_of(turn.segments, [](const Segment& s) {
          return is_users_own(s) && !trim(s.text.raw().substr(1, s.text.raw().size() - 2)).empty();
        }))
      turns.push_back(turn);
  }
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
  conversation.key = turns.back().key;
  conversation.goes_on =
      conversation.goes_on || (!view.earlier_response.empty() && is_follow_up(conversation.question));
  turns.pop_back();
  drop_follow_ups();
  if (!turns.empty()) conversation.earlier_key = turns.back().key;
  return conversation;
}

}  // namespace reckon::api
