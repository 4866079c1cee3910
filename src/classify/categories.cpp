#include "classify/categories.h"

#include <algorithm>

#include <cmath>
#include <numeric>

#include "classify/features.h"
#include "classify/window.h"

namespace reckon::classify {

void Categories::learn(const config::Category& category, const encoder::Encoder& encoder) {
  Known& known = known_.emplace_back(Known{category.name, static_cast<float>(category.threshold)});
  std::vector<std::vector<int32_t>> texts;
  texts.reserve(category.examples.size());
  for (const std::string& example : category.examples) texts.push_back(first_window(encoder, excerpt(example)).ids);
  std::vector<float> sum(encoder.transformer().width);
  encoder::run_all(
      encoder.transformer(), {.threads = 1}, std::move(texts), [&](size_t /*index*/, const encoder::Hidden& hidden) {
        std::ranges::transform(sum, known.embeddings.emplace_back(hidden.embedding()), sum.begin(), std::plus());
      });
  known.embeddings.push_back(encoder::Hidden{sum.data(), 1, sum.size(), sum.size()}.embedding());
}

void Categories::load(const std::vector<config::Category>& categories, const std::string& source,
                      encoder::PoolLimits limits) {
  const auto prepare = [this, categories](const encoder::Encoder& encoder, const hub::Model& /*files*/) {
    for (const config::Category& category : categories) learn(category, encoder);
  };
  encoder_.start(source, nullptr, limits, prepare, "no prompt can be put in your own categories");
  encoder_.await();
}

Categories::Match Categories::nearest(std::span<const float> embedding) const {
  Match best;
  for (const Known& known : known_) {
    for (const std::vector<float>& other : known.embeddings) {
      const float similarity = std::inner_product(embedding.begin(), embedding.end(), other.begin(), 0.0F);
      if (similarity >= known.threshold && similarity > best.similarity)
        best = {known.name, std::min(similarity, 1.0F)};
    }
  }
  return best;
}

void Categories::match(encoder::Job job, std::string_view text, const std::function<void(std::optional<Match>)>& done) {
  if (encoder_.state() != EncoderState::kReady) return done(std::nullopt);
  job.ids = first_window(encoder_.model(), text).ids;
  job.done = [this, done](const encoder::Hidden* hidden) {
    done(hidden != nullptr ? std::optional(nearest(hidden->embedding())) : std::nullopt);
  };
  if (!encoder_.submit(std::move(job))) done(std::nullopt);
}

}  // namespace reckon::classify
