// A user's own categories, each known by the embeddings of a few examples. They come from a stock sentence encoder:
// the adapted one has learnt to see all everyday prompts as much alike.
#pragma once

#include "classify/background_encoder.h"
#include "config/reasoning.h"

namespace reckon::classify {

class Categories {
 public:
  struct Match {
    std::string name;  // Empty if there is none.
    float similarity = 0;
  };

  // Loads the encoder and waits for it.
  void load(const std::vector<config::Category>& categories, const std::string& source, encoder::PoolLimits limits);

  // `done` is called on any thread, with nothing if the encoder was busy or late.
  void match(encoder::Job job, std::string_view text, const std::function<void(std::optional<Match>)>& done);

 private:
  struct Known {
    std::string name;
    float threshold;
    std::vector<std::vector<float>> embeddings{};  // Of each example, and last their mean at unit length.
  };

  void learn(const config::Category& category, const encoder::Encoder& encoder);
  [[nodiscard]] Match nearest(std::span<const float> embedding) const;

  std::vector<Known> known_;
  BackgroundEncoder encoder_;  // Last, so that its threads end first.
};

}  // namespace reckon::classify
