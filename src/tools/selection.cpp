#include "tools/selection.h"

namespace reckon::tools {
namespace {

constexpr Duration kCachedFor = 10min;  // A prefix that nobody has sent for longer is taken to be evicted.
constexpr size_t kFewestContinued = 3;
constexpr size_t kRecentConversations = 64;

}  // namespace

Selection::Selection(Memory& memory, const config::Tools& settings, const api::RequestBody& body, const Turn& turn)
    : memory_(memory),
      settings_(settings),
      list_(body),
      turn_(turn),
      key_(memory.conversations.key(turn.owner, list_.bytes())) {
  key_.hash = Random::mix(key_.hash ^ turn.conversation);
  const auto list_key = memory.lists.key(turn.owner, list_.bytes());
  history_ = memory.lists.find(list_key).value_or(std::make_shared<ListHistory>());
  if (!turn.is_dry_run) memory.lists.put(list_key, history_);
  earlier_ = memory.conversations.find(key_);
  if (earlier_ && !turn.is_in_tool_loop && earlier_->last_used < turn.now - kCachedFor) earlier_.reset();

  const std::lock_guard lock(history_->mutex);
  was_seen_ = history_->last_seen > turn.now - kCachedFor;
  is_cached_whole_ = turn.fits_whole && history_->last_sent_whole > turn.now - kCachedFor;
  const bool is_shared = was_seen_ && history_->continued >= std::max(kFewestContinued, history_->conversations / 3);
  if (earlier_) {
    is_kept_ = earlier_->is_kept;
    why_ = "conversation";
  } else if (is_shared && turn.fits_whole && !settings.always) {
    is_kept_.assign(list_.size(), true);
    why_ = "shared";
  }
}

std::shared_ptr<Ranker> Selection::ranker(std::string_view embedder) const {
  const auto key = memory_.rankers.extend(memory_.rankers.key(turn_.owner, list_.bytes()), embedder);
  if (auto known = memory_.rankers.find(key)) return std::move(*known);
  auto made = std::make_shared<Ranker>(list_);
  memory_.rankers.put(key, made, made->bytes());
  return made;
}

void Selection::add_best(std::span<const size_t> ranking, size_t count) {
  if (ranking.empty()) is_kept_.assign(list_.size(), true);
  for (const size_t tool : ranking) {
    if (count > 0 && !is_kept_[tool]) {
      is_kept_[tool] = true;
      --count;
    }
  }
}

void Selection::choose(std::span<const size_t> ranking, ToolsRecord& record) {
  if (needs_ranking()) {
    is_kept_.resize(list_.size());
    add_best(ranking, settings_.select);
    if (ranking.empty()) why_ = "unsure";
  }
  for (size_t tool = 0; tool < list_.size(); ++tool) is_kept_[tool] = is_kept_[tool] || list_.required()[tool];
  remember(turn_.now, record);
}

// The prefix is lost either way, so the whole list is the cheaper one if it is cached. It also ends all searching.
bool Selection::needs_ranking_to_widen(const ToolsRecord& record) const {
  return record.searches == 0 && (!is_cached_whole_ || settings_.always);
}

void Selection::widen(std::span<const size_t> ranking, Instant now, ToolsRecord& record) {
  add_best(ranking, (settings_.select + 1) / 2);
  why_ = "searched";
  ++record.searches;
  remember(now, record);
}

void Selection::remember(Instant now, ToolsRecord& record) {
  const size_t whole_bytes = list_.bytes().size();
  record.why = why_;
  record.offered = list_.size();
  record.kept = static_cast<size_t>(std::ranges::count(is_kept_, true));
  record.saved_tokens = (whole_bytes - std::min(json().size(), whole_bytes)) / api::kBytesPerToken;
  const size_t sent_tokens = turn_.prompt_tokens - std::min(record.saved_tokens, turn_.prompt_tokens);
  if (earlier_ ? earlier_->is_kept != is_kept_ : was_seen_ && is_trimmed()) {
    const size_t whole_tokens = std::min(whole_bytes / api::kBytesPerToken, sent_tokens);
    record.lost_tokens += !is_trimmed() && is_cached_whole_ ? sent_tokens - whole_tokens : sent_tokens;
  }
  if (turn_.is_dry_run) return;

  const bool is_new = !earlier_;
  const bool continues = earlier_ && !earlier_->has_continued && earlier_->question != turn_.question;
  earlier_ = {is_kept_, is_new ? turn_.question : earlier_->question, !is_new && (continues || earlier_->has_continued),
              now};
  memory_.conversations.put(key_, *earlier_);
  const std::lock_guard lock(history_->mutex);
  history_->last_seen = now;
  if (!is_trimmed()) history_->last_sent_whole = now;
  history_->continued += continues ? 1 : 0;
  if (is_new && ++history_->conversations == kRecentConversations) {
    history_->conversations /= 2;
    history_->continued /= 2;
  }
}

}  // namespace reckon::tools
