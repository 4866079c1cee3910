#include "learn/embed.h"

#include "base/progress.h"
#include "classify/window.h"
#include "encoder/pool.h"

namespace reckon::learn {

Embeddings embed_all(std::span<const std::string_view> texts, const encoder::Encoder& encoder, size_t threads) {
  std::vector<std::vector<int32_t>> ids;
  ids.reserve(texts.size());
  for (const std::string_view text : texts) ids.push_back(classify::first_window(encoder, text).ids);
  Embeddings embeddings(texts.size());
  Progress progress("encoding", texts.size());
  encoder::run_all(encoder.transformer(), {.threads = threads}, std::move(ids),
                   [&](size_t i, const encoder::Hidden& hidden) {
                     embeddings[i] = hidden.embedding();
                     progress.advance();
                   });
  return embeddings;
}

}  // namespace reckon::learn
