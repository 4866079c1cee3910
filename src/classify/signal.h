// A user's own sequence or token classifier. Safe to use from many threads.
#pragma once

#include "classify/background_encoder.h"
#include "config/config.h"
#include "encoder/task_head.h"

namespace reckon::classify {

struct Finding {
  std::string label;
  float score;
  size_t start = 0;  // In code points, for a token classifier.
  size_t end = 0;
};

struct SignalReading {
  bool per_token = false;
  std::vector<Finding> findings;  // The best label of a text, or its spans.
  bool truncated = false;
};

class Signal {
 public:
  Signal(config::Signal settings, encoder::PoolLimits limits);  // Starts to load in the background.

  [[nodiscard]] const config::Signal& settings() const { return settings_; }
  [[nodiscard]] const BackgroundEncoder& encoder() const { return encoder_; }

  // `done` is called on another thread. False, and no call, if the model is unavailable or its queue is full.
  bool read(TenantId tenant, std::string_view text, std::function<void(SignalReading)> done);

 private:
  void read_kind_and_labels(hub::Model& files);
  void load_head(encoder::Encoder& model);
  [[nodiscard]] Finding best_of(std::vector<float> logits) const;
  [[nodiscard]] std::vector<Finding> find_spans(std::string_view text, const encoder::Tokens& tokens,
                                                const encoder::Hidden& hidden) const;

  config::Signal settings_;
  encoder::TaskHead head_{};
  std::vector<std::string> labels_;
  bool per_token_ = false;
  BackgroundEncoder encoder_;  // Last, so that its threads end first.
};

}  // namespace reckon::classify
