// What one replica really has cached, from its KV events, and which of the prompts that it was sent have been dropped.
//
// Events name blocks by their tokens, and the index by their text. A sample of the prompts is tokenized by the replica,
// off the request's path, and watched. The cache is LRU, so when one of them goes, all that is older has gone too.
#pragma once

#include <deque>
#include <span>
#include <unordered_map>

#include "base/hash.h"
#include "fleet/kv_events.h"

namespace reckon::fleet {

class KvMirror {
 public:
  struct Loss {
    uint32_t entry;
    double kept_share;
  };

  // The first group that is seen to be of full attention is followed. Only its events may be applied.
  bool follows(const KvEvent& event);
  // False if it could not be placed, as when its parent was stored before the events that were seen.
  bool apply(const KvEvent& event);
  void clear();

  void watch(uint32_t entry, std::string_view adapter, std::string_view salt, std::span<const uint32_t> tokens);
  // What has been dropped since the last call, oldest first.
  std::vector<Loss> take_losses();

  [[nodiscard]] bool has_matched() const { return has_matched_; }  // A watched prompt was seen in the events.
  [[nodiscard]] size_t blocks() const { return handles_.size(); }

 private:
  static constexpr size_t kMostBlocks = size_t{1} << 20;
  static constexpr size_t kMostWatches = 2048;
  static constexpr size_t kKeysPerWatch = 64;

  struct Handle {
    uint64_t key;
    uint32_t references;
  };
  struct Watch {
    uint32_t entry;
    std::vector<uint64_t> keys;  // Evenly spread over the prompt.
    size_t seen = 0;             // The most that were there at once.
  };

  [[nodiscard]] uint64_t root(std::string_view adapter, std::string_view salt) const {
    return hash64(salt, hash64(adapter, seed_));
  }

  uint64_t seed_ = Random::from_entropy().next();
  std::optional<uint64_t> group_;
  size_t block_size_ = 0;
  std::unordered_map<uint64_t, Handle> handles_;
  std::unordered_map<uint64_t, uint32_t> keys_;
  std::deque<Watch> watches_;
  bool has_matched_ = false;
};

}  // namespace reckon::fleet
