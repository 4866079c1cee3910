#include "sim/engine.h"

#include <algorithm>

namespace reckon::sim {

// Those that are not named by a hash: the rest of its prompt, and its output.
size_t Engine::own_blocks_for(const Sequence& sequence, size_t tokens) const {
  const size_t needed = (tokens + block_tokens_ - 1) / block_tokens_;
  return needed - std::min(needed, sequence.blocks.size());
}

void Engine::release(Sequence& sequence) { cache_.release(sequence.blocks, std::exchange(sequence.own_blocks, 0)); }

// The cache is looked at on admission, and the whole prompt must fit.
bool Engine::admit(Sequence& sequence) {
  sequence.target = sequence.prompt + sequence.generated;
  const size_t hit = std::min(cache_.match(sequence.blocks), (sequence.prompt - 1) / block_tokens_);
  const size_t own = own_blocks_for(sequence, sequence.target);
  if (!cache_.acquire(sequence.blocks, own)) return false;
  sequence.own_blocks = own;
  sequence.computed = hit * block_tokens_;
  if (sequence.generated == 0) sequence.cached = sequence.computed;
  if (std::exchange(sequence.is_prefilled, false)) sequence.computed = sequence.prompt - 1;
  return true;
}

// Finds room for a running request's next token, if need be by preempting the newest. False if that is itself.
bool Engine::grow(size_t index) {
  Sequence& sequence = running_[index];
  if (sequence.computed < (sequence.blocks.size() + sequence.own_blocks) * block_tokens_) return true;
  while (!cache_.acquire({}, 1)) {
    release(running_.back());
    waiting_.push_front(running_.back());
    running_.pop_back();
    ++preemptions_;
    if (running_.size() == index) return false;
  }
  ++sequence.own_blocks;
  return true;
}

double Engine::begin_step() {
  size_t budget = kTokensPerStep;
  double time = hardware_.base;
  const auto schedule = [&](Sequence& sequence) {
    const auto before = static_cast<double>(sequence.computed);
    const bool decodes = sequence.computed >= sequence.target;
    sequence.chunk = decodes ? 1 : std::min(sequence.target - sequence.computed, budget);
    const auto chunk = static_cast<double>(sequence.chunk);
    time += decodes ? hardware_.decode + hardware_.context * before
                    : chunk * (hardware_.prefill + hardware_.attention * (before + chunk / 2));
    budget -= sequence.chunk;
  };
  const size_t preempted = preemptions_;
  for (size_t i = 0; i < running_.size() && budget > 0 && grow(i); ++i) schedule(running_[i]);
  while (preemptions_ == preempted && budget > 0 && !waiting_.empty() && running_.size() < kMostRunning &&
         admit(waiting_.front())) {
    schedule(running_.emplace_back(waiting_.front()));
    waiting_.pop_front();
  }
  return time;
}

void Engine::abort(size_t id) {
  std::erase_if(waiting_, [&](const Sequence& sequence) { return sequence.id == id; });
  const auto found = std::ranges::find(running_, id, &Sequence::id);
  if (found == running_.end()) return;
  release(*found);
  running_.erase(found);
}

std::vector<size_t> Engine::crash() {
  std::vector<size_t> ids;
  for (const Sequence& sequence : std::exchange(running_, {})) ids.push_back(sequence.id);
  for (const Sequence& sequence : std::exchange(waiting_, {})) ids.push_back(sequence.id);
  cache_ = BlockCache(cache_.capacity());
  return ids;
}

Gauges Engine::gauges() const {
  return {running_.size(),
          waiting_.size(),
          static_cast<double>(cache_.held()) / static_cast<double>(cache_.capacity()),
          cache_.capacity() * block_tokens_,
          block_tokens_,
          {}};
}

}  // namespace reckon::sim
