#include "classify/embedder.h"

#include "base/utf8.h"

namespace reckon::classify {
namespace {

constexpr size_t kMostEmbeddedTokens = 128;
constexpr size_t kMostEmbeddedBytes = 2048;

// Reports when the last job lets go of it.
struct EmbeddingBatch {
  EmbeddingBatch(size_t texts, Embedder::Done report) : results(texts), done(std::move(report)) {}
  EmbeddingBatch(const EmbeddingBatch&) = delete;
  EmbeddingBatch& operator=(const EmbeddingBatch&) = delete;
  ~EmbeddingBatch() { done(std::move(results)); }

  std::vector<Embedding> results;
  Embedder::Done done;
};

}  // namespace

Embedder::Embedder(std::string source, size_t threads) : source_(std::move(source)) {
  encoder_.start(
      source_, nullptr, {.threads = threads, .waiting_per_tenant = 2 * kMostTexts},
      [](encoder::Encoder& /*model*/, hub::Model& /*files*/) {},
      "the embedder is unavailable, so the cache gives no similar hits and tool lists are sent whole");
}

void Embedder::embed(const Terms& terms, std::span<const std::string> texts, Done done) {
  const auto batch = std::make_shared<EmbeddingBatch>(texts.size(), std::move(done));
  for (size_t i = 0; i < texts.size() && encoder_.state() == EncoderState::kReady; ++i) {
    const std::string_view start = std::string_view(texts[i]).substr(0, utf8::boundary(texts[i], kMostEmbeddedBytes));
    const auto key = remembered_.key(terms.owner, texts[i]);
    if (auto known = terms.is_remembered ? remembered_.find(key) : std::nullopt) {
      batch->results[i] = std::move(*known);
      continue;
    }
    encoder::Tokens tokens = encoder_.model().tokenize(start, kMostEmbeddedTokens);
    const bool is_whole = !tokens.truncated && start.size() == texts[i].size();
    encoder::Job job{terms.owner.tenant, std::move(tokens.ids), terms.start_by};
    job.done = [this, batch, i, key, is_whole, is_remembered = terms.is_remembered](const encoder::Hidden* hidden) {
      if (hidden == nullptr) return;
      batch->results[i] = {hidden->embedding(), is_whole};
      if (is_remembered) remembered_.put(key, batch->results[i]);
    };
    if (!encoder_.submit(std::move(job))) return;
  }
}

}  // namespace reckon::classify
