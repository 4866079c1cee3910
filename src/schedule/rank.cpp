#include "schedule/rank.h"

#include <algorithm>
#include <cmath>

namespace reckon::schedule {
namespace {

constexpr double kBusyMemory = 20;
constexpr size_t kMostAdapters = 64;
// Smaller hits are lost in the rounding to blocks and in a template's own tokens.
constexpr double kTellingTokens = 512;
constexpr double kTellingWait = 0.05;
constexpr double kWaitMemory = 120;

}  // namespace

void Rank::advance(double now) {
  const double elapsed = now - now_;
  if (elapsed <= 0) return;
  const double busy = std::min(elapsed, backlog_);
  backlog_ -= busy;
  busy_ += busy;
  if (!active_.empty()) steps_ += (elapsed - busy) / step_time() + busy / kChunkSeconds;
  busy_share_ += (busy - busy_share_ * elapsed) / (kBusyMemory + elapsed);
  const double kept = kWaitMemory / (kWaitMemory + elapsed);
  waits_predicted_ *= kept;
  waits_seen_ *= kept;
  now_ = now;
}

// A stream without its first token shows that work is left, whatever was predicted.
double Rank::work_ahead() const {
  const double strangers_waiting = has_gauges() ? static_cast<double>(std::min(untracked_, gauges_.waiting)) : 0;
  return std::max(backlog_, due_.empty() ? 0 : 0.15 * pending_) + strangers_waiting * kChunkSeconds;
}

bool Rank::is_late() const {
  return (!due_.empty() && now_ > due_.begin()->second + 0.2) ||
         (has_gauges() && gauges_.waiting > 0 && gauges_.occupancy > 0.9);
}

// Behind one address there may be a whole cluster or a hosted API, which reads any number of prompts at once.
bool Rank::reads_in_turn() const { return has_gauges() && waits_seen_ > 0.5 * waits_predicted_ + 0.1; }

bool Rank::reads_at_once() const { return gauges_.waiting == 0 && waits_seen_ < 0.1 * waits_predicted_ - 1; }

// Did it wait for the prompts before it? The shortest time to a first token stands for all else that takes time.
void Rank::note_wait(const ActiveRequest& active) {
  const double time = now_ - active.sent;
  quickest_start_ = std::min(time, 1.01 * quickest_start_.value_or(time));
  const double predicted = active.first_token - active.sent - active.work;
  if (predicted < kTellingWait) return;
  waits_predicted_ += predicted;
  waits_seen_ += std::min(predicted, time - *quickest_start_);
}

double Rank::occupancy_with(double tokens) const {
  if (!has_gauges()) return 0;
  return gauges_.occupancy + (gauges_.cache_tokens > 0 ? tokens / static_cast<double>(gauges_.cache_tokens) : 0);
}

bool Rank::has_adapter(uint64_t adapter) const { return std::ranges::count(gauges_.adapters, adapter) > 0; }

// An engine keeps only whole blocks, and always computes a prompt's last token.
double Rank::cached_tokens(const Demand& demand, PrefixIndex::Match match) const {
  if (match.blocks == 0) return 0;
  const double scale = match.scale > 0 ? match.scale : scale_;
  const double tokens =
      std::min(demand.blocks[match.blocks - 1].end * scale, static_cast<double>(demand.prompt_tokens) * scale - 1);
  const auto block = static_cast<double>(std::max<size_t>(gauges_.block_tokens, 1));
  return std::max(0.0, std::floor(tokens / block) * block);
}

Rank::ActiveRequests::iterator Rank::add(const Demand& demand, Ticket ticket, PrefixIndex::Match match, bool splits) {
  const double cached = cached_tokens(demand, match);
  const double fresh = std::max(1.0, prompt_tokens(demand) - cached);
  ActiveRequest active{
      ticket, demand.share(), demand.streams,       demand.thinks, static_cast<double>(demand.prompt_tokens),
      fresh,  cached,         demand.is_background, splits};
  active.entry = index_.insert(demand.blocks, demand.tenant, now_);
  active.matched_entry = match.entry;
  expect_prefill(active);
  context_ += fresh + cached;
  thinking_ += demand.thinks ? 1 : 0;
  ++recent_picks_;
  if (demand.adapter != 0 && !has_adapter(demand.adapter) && gauges_.adapters.size() < kMostAdapters)
    gauges_.adapters.push_back(demand.adapter);
  return active_.insert(active_.end(), active);
}

void Rank::expect_prefill(ActiveRequest& active) {
  active.sent = now_;
  active.work = active.is_prefilled_elsewhere ? 0 : timing_.work(active.fresh, active.cached);
  active.work_up_to = all_work_ += active.work;
  backlog_ += active.work;
  active.reported = active.first_token = now_ + backlog_;
  active.steps = steps_ + backlog_ / kChunkSeconds;
  active.busy = busy_ + backlog_;
  if (active.streams && !active.is_prefilled_elsewhere) {
    due_[active.ticket] = std::max(active.first_token + 2 * usual_delay_, now_ + 2 * quickest_start_.value_or(0));
    pending_ += active.work;
  }
}

void Rank::end_remote_prefill(ActiveRequest& active, bool succeeded) {
  if (!active.is_prefilled_elsewhere) return;
  active.is_prefilled_elsewhere = succeeded;
  expect_prefill(active);
}

void Rank::first_token(ActiveRequest& active) {
  if (active.is_prefilled_elsewhere) {
    // A wait for room or for other prompts would be taken for a slow link, and fewer splits would make both longer.
    const bool had_no_wait = gauges_.occupancy < 0.8 && backlog_ == 0 && busy_ <= active.busy + kTellingWait;
    if (had_no_wait) timing_.learn_transfer(active.fresh, std::max(0.0, now_ - active.first_token));
  } else if (due_.erase(active.ticket) > 0) {
    learn_from_first_token(active);
  } else {
    return;
  }
  active.reported = active.first_token = now_;
  active.steps = steps_;
  active.busy = busy_;
}

// Prompts are read in order, so this one's time began when it was sent or when the one before it ended.
void Rank::learn_from_first_token(const ActiveRequest& active) {
  note_wait(active);
  if (active.sent >= last_first_token_ || active.work > kChunkSeconds) {
    timing_.learn_prefill(active.fresh, active.cached, now_ - std::max(active.sent, last_first_token_));
  }
  const double delay = std::max(0.0, now_ - active.first_token);
  usual_delay_ = delay < usual_delay_ ? delay : std::lerp(usual_delay_, delay, 0.01);
  pending_ = due_.empty() ? 0 : pending_ - active.work;
  backlog_ = std::min(all_work_ - active.work_up_to, std::max(pending_, backlog_));
  last_first_token_ = now_;
}

void Rank::progress(ActiveRequest& active, size_t new_tokens) {
  const auto tokens = static_cast<double>(new_tokens);
  const double elapsed = now_ - active.reported;
  const double busy = std::max(0.0, busy_ - active.busy);
  if (tokens >= 8 && elapsed > 2 * busy) timing_.learn_step(load(), context_, (elapsed - busy) / tokens);
  context_ += tokens;
  active.tokens += tokens;
  active.reported = now_;
  active.steps = steps_;
  active.busy = busy_;
}

// Without a stream, no first token is seen. But the reply or the metrics can show that a prompt was reached before that
// was due, and so that prompts are read faster than was thought.
void Rank::note_reached(const ActiveRequest& active, double due) {
  if (active.streams || active.is_prefilled_elsewhere || now_ >= due) return;
  timing_.learn_prefill(active.fresh, active.cached, active.work * (now_ - active.sent) / (due - active.sent));
  backlog_ = std::min(backlog_, all_work_ - active.work_up_to + active.work);
  waits_predicted_ += due - now_;
}

// A hit that did not happen shows that the cache holds less than was thought. It is then trusted again slowly.
void Rank::learn(ActiveRequest& active, const Counts& counts) {
  if (!active.streams && counts.output) {
    note_reached(active, active.first_token);
    progress(active, static_cast<size_t>(*counts.output));
  }
  const double scale = static_cast<double>(counts.input.value_or(0)) / active.estimated_tokens;
  if (scale > 0.4 && scale < 5) {
    index_.set_scale(active.entry, static_cast<float>(scale));
    if (active.estimated_tokens > 100) scale_ = std::lerp(scale_, scale, 0.05);
  }
  if (active.is_prefilled_elsewhere) return;  // Its cached tokens are those of the other replica.
  reports_hits_ = reports_hits_ || counts.cached > 0;
  if (!reports_hits_ || !counts.cached || active.cached < kTellingTokens) return;
  const bool missed = static_cast<double>(*counts.cached) < active.cached / 2;
  const double held =
      missed ? static_cast<double>(index_.tokens_since(active.matched_entry)) / static_cast<double>(index_.capacity())
             : 0;
  usable_share_ = std::clamp(usable_share_ * (missed && held > 0.1 ? std::lerp(1.0, held, 0.2) : 1.0005), 0.05, 1.0);
  fit_index();
}

void Rank::remove(ActiveRequests::iterator active) {
  if (due_.erase(active->ticket) > 0) {
    pending_ -= active->work;
    backlog_ = std::max(0.0, backlog_ - active->work);
  }
  context_ -= active->fresh + active->cached + active->tokens;
  thinking_ -= active->thinks ? 1 : 0;
  active_.erase(active);
  if (active_.empty()) context_ = backlog_ = pending_ = 0;
}

void Rank::take_gauges(Gauges gauges) {
  // The count is a moment old, so it may hold requests of ours that have ended since.
  const size_t seen = gauges.running + gauges.waiting;
  untracked_ = seen > in_flight() + 1 ? seen - in_flight() : 0;
  if (gauges.adapters.empty()) gauges.adapters = std::move(gauges_.adapters);
  gauges_ = std::move(gauges);
  gauges_time_ = now_;
  const auto arrived = std::find_if(active_.rbegin(), active_.rend(),
                                    [&](const ActiveRequest& active) { return active.sent < now_ - kChunkSeconds; });
  if (gauges_.waiting == 0 && arrived != active_.rend())
    note_reached(*arrived, arrived->first_token - arrived->work - kChunkSeconds);
  fit_index();
}

void Rank::set_cache_size(size_t tokens) {
  cache_size_ = tokens;
  fit_index();
}

void Rank::set_mirrored(bool is_mirrored) {
  is_mirrored_ = is_mirrored;
  fit_index();
}

// With KV events, they say what is dropped, and the size is only a bound.
void Rank::fit_index() {
  const auto size = static_cast<double>(gauges_.cache_tokens > 0 ? gauges_.cache_tokens : cache_size_);
  index_.set_capacity(std::max<size_t>(1, static_cast<size_t>(size / scale_ * (is_mirrored_ ? 1.5 : usable_share_))));
}

}  // namespace reckon::schedule
