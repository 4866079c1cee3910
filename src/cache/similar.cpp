#include "cache/similar.h"

#include <cmath>

#include "cache/wording.h"

namespace reckon::cache {
namespace {

constexpr size_t kMostCandidates = 16;
// A hundredth of cosine counts as 0.2 in the log-odds. Either signal alone lets more look-alikes through.
constexpr float kCosineWeight = 20;

std::optional<Neighbours::Found> candidate_for(const Search& search, std::span<const int8_t> embedding) {
  if (!search.among || embedding.empty()) return std::nullopt;
  for (Neighbours::Found& found : search.among->nearest(embedding, kMostCandidates)) {
    if (found.entry->stored > search.stored_since && has_same_terms(search.question, found.entry->question))
      return std::move(found);
  }
  return std::nullopt;
}

}  // namespace

void find_similar(classify::Embedder& embedder, std::shared_ptr<classify::Entailment> verifier, Search search,
                  std::function<void(Match)> done) {
  const std::string question[] = {search.question};
  const classify::Embedder::Terms terms{search.owner, search.deadline};
  embedder.embed(
      terms, question,
      [verifier = std::move(verifier), search = std::move(search),
       done = std::move(done)](const std::vector<classify::Embedding>& read) {
        Match match{read[0].is_whole ? quantized(read[0].values) : std::vector<int8_t>()};
        const std::optional<Neighbours::Found> found = candidate_for(search, match.embedding);
        if (!found) return done(std::move(match));
        const auto score = [match, found = *found, done](std::optional<float> odds) {
          if (!odds) return done(match);
          done({match.embedding, found.entry, 1 / (1 + std::exp(kCosineWeight * (1 - found.cosine) - *odds))});
        };
        verifier->both_ways(search.owner.tenant, search.question, found->entry->question, search.deadline, score);
      });
}

}  // namespace reckon::cache
