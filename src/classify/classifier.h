// The cascade: the screen reads every text, and the encoder reads those that the screen is unsure of.
#pragma once

#include <functional>

#include "base/lru.h"
#include "classify/background_encoder.h"
#include "classify/subject_model.h"
#include "config/config.h"

namespace reckon::classify {

struct Reading {
  Subject subject;
  bool by_encoder = false;
  bool unsure = false;  // The encoder could do better.
};

// Safe to use from many threads.
class Classifier {
 public:
  // Loads the screen, or throws a Failure, and starts to load the encoder in the background.
  Classifier(const config::Classifier& settings, encoder::PoolLimits limits);

  [[nodiscard]] const SubjectModel& model() const { return model_; }
  [[nodiscard]] const BackgroundEncoder& encoder() const { return encoder_; }

  // `text` is an excerpt(). The encoder's earlier answer for this tenant and text is used if there is one.
  Reading screen(TenantId tenant, std::string_view text);

  // Asks the encoder. `done` is called on another thread, with nothing if the encoder could not start in time.
  // False, and no call, if the encoder is unavailable or its queue is full.
  bool refine(TenantId tenant, std::string_view text, Instant start_by,
              std::function<void(std::optional<Reading>)> done);

 private:
  static constexpr size_t kRememberedTexts = 32'768;

  SubjectModel model_;
  TenantLru<Subject> remembered_{kRememberedTexts};
  BackgroundEncoder encoder_;  // Last, so that its threads end first.
};

}  // namespace reckon::classify
