// The Scheduler's picture of one engine: its requests, its cache and its speed. That is a whole replica, or one of its
// data-parallel ranks. Times are in seconds.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>

#include "base/gauges.h"
#include "schedule/prefix_index.h"
#include "schedule/timing.h"

namespace reckon::schedule {

// While prompts are being read, running requests get a token about this often.
constexpr double kChunkSeconds = 0.25;

struct ActiveRequest {
  Ticket ticket;
  ShareId share;
  bool streams;
  bool thinks;
  double estimated_tokens;  // Of the prompt, from its bytes.
  double fresh;             // Predicted, in real tokens, as is the next.
  double cached;
  bool is_background = false;
  bool is_prefilled_elsewhere = false;
  std::shared_ptr<OutputLengths> lengths{};  // Of replies like its own.
  uint32_t entry = 0;
  uint32_t matched_entry = 0;
  double sent = 0;
  double work = 0;
  double work_up_to = 0;   // The rank's work in all, up to this request's.
  double first_token = 0;  // Predicted until it comes.
  double tokens = 0;       // As of the last report, when the rank's clocks stood at the next three.
  double reported = 0;
  double steps = 0;
  double busy = 0;
};

class Rank {
 public:
  using ActiveRequests = std::list<ActiveRequest>;

  // Set by the Scheduler.
  uint64_t identity = 0;  // The same on every router.
  double warming_since = -1e9;
  uint64_t last_pick = 0;
  size_t others_load = 0;  // As the other routers report it.

  // Moves its clocks on. The rest is as of the last call.
  void advance(double now);
  ActiveRequests::iterator add(const Demand& demand, Ticket ticket, PrefixIndex::Match match, bool splits);
  // For a request that was added with `splits`. Unless the other replica succeeded, this one reads the prompt after
  // all.
  void end_remote_prefill(ActiveRequest& active, bool succeeded);
  void add_others_prompt(std::span<const Block> blocks, TenantId tenant) {
    index_.insert(blocks, tenant, now_);
    ++recent_picks_;
  }
  void first_token(ActiveRequest& active);
  void progress(ActiveRequest& active, size_t new_tokens);
  void learn(ActiveRequest& active, const Counts& counts);
  void remove(ActiveRequests::iterator active);
  void take_gauges(Gauges gauges);
  void set_cache_size(size_t tokens);
  void set_mirrored(bool is_mirrored);

  [[nodiscard]] const ActiveRequests& active_requests() const { return active_; }
  [[nodiscard]] size_t in_flight() const { return active_.size(); }
  [[nodiscard]] size_t thinking() const { return thinking_; }
  [[nodiscard]] size_t prefilling() const { return due_.size(); }
  // With other routers' requests.
  [[nodiscard]] double load() const { return static_cast<double>(in_flight() + std::max(untracked_, others_load)); }
  [[nodiscard]] double context() const { return context_; }
  [[nodiscard]] double work_ahead() const;
  [[nodiscard]] double busy_share() const { return busy_share_; }
  [[nodiscard]] double step_time() const { return timing_.step(load(), context_); }
  [[nodiscard]] double tokens_of(const ActiveRequest& active) const {
    return active.tokens + std::max(0.0, steps_ - active.steps);
  }
  [[nodiscard]] bool is_mirrored() const { return is_mirrored_; }
  [[nodiscard]] double recent_picks() const { return recent_picks_; }
  [[nodiscard]] bool is_late() const;  // A first token is well overdue, or requests wait for room.
  [[nodiscard]] bool is_nearly_idle() const { return load() < 2 && work_ahead() == 0; }
  [[nodiscard]] bool reads_in_turn() const;  // It has been seen to keep a prompt waiting for earlier ones.
  [[nodiscard]] bool reads_at_once() const;  // It has been seen not to. At first, neither is known.
  [[nodiscard]] bool has_gauges() const { return now_ - gauges_time_ < 5; }
  [[nodiscard]] double occupancy_with(double tokens) const;
  [[nodiscard]] bool has_adapter(uint64_t adapter) const;
  [[nodiscard]] double prompt_tokens(const Demand& demand) const {
    return static_cast<double>(demand.prompt_tokens) * scale_;
  }
  [[nodiscard]] double cached_tokens(const Demand& demand, PrefixIndex::Match match) const;
  [[nodiscard]] const Timing& timing() const { return timing_; }
  [[nodiscard]] const PrefixIndex& index() const { return index_; }
  PrefixIndex& index() { return index_; }
  void fade_picks(double factor) { recent_picks_ *= factor; }

 private:
  void fit_index();
  void expect_prefill(ActiveRequest& active);
  void learn_from_first_token(const ActiveRequest& active);
  void note_wait(const ActiveRequest& active);
  void note_reached(const ActiveRequest& active, double due);

  ActiveRequests active_;
  std::map<Ticket, double> due_;  // By when each stream's first token should have come.
  PrefixIndex index_{0};
  Timing timing_;
  Gauges gauges_;
  double gauges_time_ = -1e9;
  size_t thinking_ = 0;
  size_t untracked_ = 0;
  size_t cache_size_ = 0;  // As configured.
  double usable_share_ = 1;
  bool is_mirrored_ = false;
  bool reports_hits_ = false;
  double scale_ = 1;  // Real tokens per estimated one.

  double now_ = 0;
  double context_ = 0;
  double backlog_ = 0;
  double pending_ = 0;  // The work of the streams that have no first token yet.
  double all_work_ = 0;
  double last_first_token_ = 0;
  double usual_delay_ = 0;
  std::optional<double> quickest_start_;
  double waits_predicted_ = 0;
  double waits_seen_ = 0;
  double busy_ = 0;  // Time spent on prompts, in all.
  double steps_ = 0;
  double busy_share_ = 0;
  double recent_picks_ = 0;
};

}  // namespace reckon::schedule
