// A cross-encoder for natural language inference: it reads two texts together, and says whether the first implies the
// second. Safe to use from many threads.
#pragma once

#include "classify/background_encoder.h"
#include "encoder/task_head.h"

namespace reckon::classify {

class Entailment {
 public:
  using Done = std::function<void(std::optional<float>)>;

  Entailment(std::string source, size_t threads);  // Starts to load in the background.

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] const BackgroundEncoder& encoder() const { return encoder_; }

  // Gives the log-odds of entailment in the weaker of the two directions, or nothing if the model could not read all
  // of both texts in time. `done` is called once, on any thread.
  void both_ways(TenantId tenant, std::string_view a, std::string_view b, Instant start_by, Done done);

 private:
  void load_head(encoder::Encoder& model, hub::Model& files);
  [[nodiscard]] float log_odds(const encoder::Hidden& hidden) const;

  std::string source_;
  encoder::TaskHead head_{};
  size_t label_ = 0;
  BackgroundEncoder encoder_;  // Last, so that its threads end first.
};

}  // namespace reckon::classify
