// Finds the stored reply to a rewording of a question: the nearest by embedding that has the same terms, scored by
// whether each question implies the other.
#pragma once

#include "cache/key.h"
#include "cache/neighbours.h"
#include "classify/embedder.h"
#include "classify/entailment.h"

namespace reckon::cache {

struct Match {
  std::vector<int8_t> embedding;  // Of the question. Empty unless the encoder read all of it.
  EntryPtr entry{};
  float score = 0;  // From 0 to 1.
};

struct Search {
  SaltedTenant owner;
  std::string question;
  std::shared_ptr<const Neighbours> among;  // If null, the question is only embedded.
  WallTime stored_since;
  Instant deadline;
};

// `done` is called once, on any thread. Whatever cannot be checked gives no entry.
void find_similar(classify::Embedder& embedder, std::shared_ptr<classify::Entailment> verifier, Search search,
                  std::function<void(Match)> done);

}  // namespace reckon::cache
