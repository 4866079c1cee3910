#include "encoder/pool.h"

#include <algorithm>

namespace reckon::encoder {
namespace {

constexpr size_t kShortTextTokens = 128;

// Enough to spread the cost of reading the weights; more would only delay the first text's answer.
constexpr size_t kBatchTokens = 4 * kBlockRows;

// How far one lane's time may lag the other's, so that an idle spell earns it no long monopoly.
constexpr Duration kMostCredit = 20ms;
// Background work is charged this many times over, so it gets little of a busy thread and all of an idle one.
constexpr int kBackgroundPrice = 16;

}  // namespace

Pool::Pool(const Transformer& model, PoolLimits limits) : model_(model), limits_(limits) {
  for (size_t i = 0; i < limits.threads; ++i) threads_.emplace_back([this] { work(); });
}

void Pool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  threads_.clear();
}

bool Pool::submit(Job job) {
  {
    const std::lock_guard lock(mutex_);
    if (stopping_) return false;
    const bool is_quick = job.urgency == Urgency::kQuick;
    Lane& foreground = lanes_[is_quick && job.ids.size() <= kShortTextTokens ? 0 : 1];
    std::deque<Job>& queue = (job.urgency == Urgency::kBackground ? lanes_.back() : foreground).waiting[job.tenant];
    if (is_quick && queue.size() >= limits_.waiting_per_tenant) return false;
    queue.push_back(std::move(job));
  }
  wake_.notify_one();
  return true;
}

void Pool::fill(Batch& batch, Lane& lane) const {
  const Instant now = Clock::now();
  while (!lane.waiting.empty() && batch.jobs.size() < limits_.batch_texts && batch.pass.tokens() < kBatchTokens) {
    auto turn = lane.waiting.upper_bound(lane.last_served);
    if (turn == lane.waiting.end()) turn = lane.waiting.begin();
    lane.last_served = turn->first;
    Job& job = turn->second.front();
    const bool in_time = now <= job.start_by;
    if (in_time) batch.pass.add(job.ids);
    (in_time ? batch.jobs : batch.late).push_back(std::move(job));
    turn->second.pop_front();
    if (turn->second.empty()) lane.waiting.erase(turn);
  }
}

// This thread's own batch, whose rows are in its cache; else a new one; else another thread's.
Pool::Batches::iterator Pool::find_task(Lane& lane) {
  const auto has_task = [](const Batch& b) { return b.started < std::max<size_t>(b.pass.tasks(b.stage), 1); };
  const std::thread::id self = std::this_thread::get_id();
  const auto own = std::ranges::find_if(lane.running, [&](const Batch& b) { return b.owner == self && has_task(b); });
  if (own != lane.running.end()) return own;
  if (lane.waiting.empty() || lane.running.size() >= limits_.threads)
    return std::ranges::find_if(lane.running, has_task);
  if (spare_.empty()) spare_.emplace_back(model_);
  const auto batch = spare_.begin();
  lane.running.splice(lane.running.end(), spare_, batch);
  batch->owner = self;
  fill(*batch, lane);
  return batch;
}

void Pool::run_task(Lane& lane, Batches::iterator batch, Scratch& scratch, std::unique_lock<std::mutex>& lock) {
  const size_t tasks = batch->pass.tasks(batch->stage);
  const size_t task = batch->started++;
  // Waking a helper costs more than it saves on a text of one block.
  if (task + 1 < tasks && batch->pass.tokens() > kBlockRows) wake_.notify_one();
  lock.unlock();
  const Instant begin = Clock::now();
  if (task < tasks) batch->pass.run(batch->stage, task, scratch);
  const Duration spent = Clock::now() - begin;
  lock.lock();
  lane.time_used += &lane == &lanes_.back() ? spent * kBackgroundPrice : spent;
  for (Lane& other : lanes_) other.time_used = std::max(other.time_used, lane.time_used - kMostCredit);
  if (++batch->finished < tasks) return;
  if (tasks > 0 && batch->stage + 1 < batch->pass.stages()) {
    ++batch->stage;
    batch->started = batch->finished = 0;
    return;
  }

  Batches done;
  done.splice(done.end(), lane.running, batch);
  if (!lane.waiting.empty()) wake_.notify_one();
  lock.unlock();
  for (size_t i = 0; i < batch->jobs.size(); ++i) {
    const Hidden hidden = batch->pass.result(i);
    batch->jobs[i].done(&hidden);
  }
  for (const Job& job : batch->late) job.done(nullptr);
  batch->jobs.clear();
  batch->late.clear();
  batch->pass.clear();
  batch->stage = batch->started = batch->finished = 0;
  lock.lock();
  spare_.splice(spare_.begin(), done);
}

void Pool::work() {
  Scratch scratch;
  std::unique_lock lock(mutex_);
  for (;;) {
    std::array order{&lanes_[0], &lanes_[1], &lanes_[2]};
    std::ranges::sort(order, {}, &Lane::time_used);
    Batches::iterator batch;
    const auto lane = std::ranges::find_if(order, [&](Lane* l) { return (batch = find_task(*l)) != l->running.end(); });
    if (lane != order.end()) {
      run_task(**lane, batch, scratch, lock);
    } else if (stopping_ && std::ranges::all_of(lanes_, [](const Lane& l) { return l.running.empty(); })) {
      wake_.notify_all();
      return;
    } else {
      wake_.wait(lock);
    }
  }
}

void run_all(const Transformer& model, PoolLimits limits, std::vector<std::vector<int32_t>> texts,
             const std::function<void(size_t, const Hidden&)>& take) {
  limits.waiting_per_tenant = texts.size();
  Pool pool(model, limits);
  for (size_t i = 0; i < texts.size(); ++i) {
    pool.submit({.ids = std::move(texts[i]), .done = [&take, i](const Hidden* hidden) { take(i, *hidden); }});
  }
}

}  // namespace reckon::encoder
