// A simulated vLLM replica: continuous batching, chunked prefill and an LRU cache of blocks. Times are in seconds.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>

#include "base/gauges.h"
#include "sim/block_cache.h"

namespace reckon::sim {

// A step takes base + prefill * its prompt tokens + decode * its running requests, plus the two terms for attention.
struct Hardware {
  std::string_view name;
  double base;
  double prefill;
  double decode;
  double attention;
  double context;
  size_t cache_tokens;
  double overhead;  // Added once to the time to the first token.
  double kv_bytes;  // For each token.

  // Of a prompt's blocks from one replica to another, over RDMA at 200 Gb/s.
  [[nodiscard]] double transfer_time(size_t tokens) const {
    return 0.01 + static_cast<double>(tokens) * kv_bytes / 25e9;
  }
};

// One H100 in BF16, or two for the last. docs/scheduling.md says where the figures come from.
constexpr Hardware kHardware[] = {
    {"qwen2.5-7b", 7052e-6, 19.54e-6, 25.43e-6, 0.00090e-6, 0.0171e-6, 1'082'544, 4680e-6, 57'344},
    {"qwen3-14b", 13578e-6, 39.44e-6, 27.32e-6, 0.00184e-6, 0.0489e-6, 281'600, 8888e-6, 163'840},
    {"qwen3-32b", 9800e-6, 51.9e-6, 0, 0.00235e-6, 0.0391e-6, 307'328, 0, 262'144},
};

struct Sequence {
  size_t id;
  std::span<const Block> blocks;  // Must last until it ends.
  size_t prompt;
  size_t output;
  bool is_prefilled = false;  // Its prompt's blocks have come from another replica.
  size_t cached = 0;          // At its first admission.
  size_t generated = 0;

  size_t computed = 0;
  size_t target = 0;  // What has to be computed before it decodes. After a preemption that includes its own output.
  size_t own_blocks = 0;
  size_t chunk = 0;
};

class Engine {
 public:
  Engine(const Hardware& hardware, size_t block_tokens)
      : hardware_(hardware), block_tokens_(block_tokens), cache_(hardware.cache_tokens / block_tokens) {}

  [[nodiscard]] bool can_hold(size_t tokens) const { return tokens / block_tokens_ + 2 <= cache_.capacity(); }
  void add(const Sequence& sequence) { waiting_.push_back(sequence); }
  void abort(size_t id);
  // Returns the ids of what it was doing, and keeps nothing.
  std::vector<size_t> crash();

  [[nodiscard]] bool has_work() const { return !waiting_.empty() || !running_.empty(); }
  double begin_step();  // Returns how long it takes.

  // Calls token(sequence) for each that gets one, which is its last if generated == output.
  template <class Token>
  void end_step(Token token) {
    size_t kept = 0;
    for (Sequence& sequence : running_) {
      sequence.computed += sequence.chunk;
      if (std::exchange(sequence.chunk, 0) > 0 && sequence.computed >= sequence.target) {
        ++sequence.generated;
        token(sequence);
      }
      if (sequence.generated < sequence.output) {
        if (&running_[kept++] != &sequence) running_[kept - 1] = sequence;
      } else {
        release(sequence);
      }
    }
    running_.resize(kept);
  }

  [[nodiscard]] size_t uncached(std::span<const Block> blocks, size_t prompt) const {
    const size_t matched = cache_.match(blocks);
    return prompt - (matched > 0 ? blocks[matched - 1].end : 0);
  }
  [[nodiscard]] Gauges gauges() const;
  [[nodiscard]] const BlockCache& cache() const { return cache_; }
  [[nodiscard]] const Hardware& hardware() const { return hardware_; }
  [[nodiscard]] size_t preemptions() const { return preemptions_; }

 private:
  static constexpr size_t kTokensPerStep = 8192;
  static constexpr size_t kMostRunning = 1024;

  [[nodiscard]] size_t own_blocks_for(const Sequence& sequence, size_t tokens) const;
  bool grow(size_t index);
  bool admit(Sequence& sequence);
  void release(Sequence& sequence);

  Hardware hardware_;
  size_t block_tokens_;
  BlockCache cache_;
  std::deque<Sequence> waiting_;
  std::vector<Sequence> running_;
  size_t preemptions_ = 0;
};

}  // namespace reckon::sim
