// Scores one list's tools for a query, by words (BM25) and by embedding together. Safe to use from many threads.
#pragma once

#include "classify/embedder.h"
#include "tools/tool_list.h"

namespace reckon::tools {

// The query itself, and then its sentences and clauses if it has several. Each may ask for a tool of its own.
std::vector<std::string> parts_of(std::string_view query);

class Ranker : public std::enable_shared_from_this<Ranker> {
 public:
  explicit Ranker(const ToolList& list);

  [[nodiscard]] size_t bytes() const { return bytes_; }

  // Has the tools embedded, unless they are or are being. `done` is called once, on any thread, with whether they are.
  void embed_tools(classify::Embedder& embedder, SaltedTenant owner, Instant now, std::function<void(bool)> done);

  // The tools' places, the best first. Only once they are embedded, and `embeddings` are those of the parts.
  [[nodiscard]] std::vector<size_t> rank(std::span<const std::string> parts,
                                         std::span<const classify::Embedding> embeddings) const;

 private:
  struct Posting {
    uint32_t tool;
    float weight;
  };

  void take_embeddings(std::vector<classify::Embedding> embeddings);
  [[nodiscard]] std::vector<float> word_scores(std::string_view query) const;
  [[nodiscard]] std::vector<float> cosines(const classify::Embedding& query) const;

  std::vector<std::string> summaries_;  // What is embedded.
  std::unordered_map<uint64_t, std::vector<Posting>> postings_;
  size_t bytes_ = 0;

  std::mutex mutex_;
  std::vector<std::function<void(bool)>> waiting_;
  std::vector<classify::Embedding> embeddings_;  // Written once.
};

}  // namespace reckon::tools
