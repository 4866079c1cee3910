// The trained models and their encoder. The screen reads every text's subject, and the encoder reads the windows that
// the screen is unsure of or that a guard needs.
#pragma once

#include "base/lru.h"
#include "classify/adapter.h"
#include "classify/background_encoder.h"
#include "classify/categories.h"
#include "classify/language.h"
#include "classify/other_languages.h"
#include "classify/reasoning_model.h"
#include "config/config.h"

namespace reckon::classify {

struct Reading {
  Subject subject;
  Prediction prediction;

  std::string_view language;
  bool is_covered = true;  // The prediction can be trusted in that language.
  bool by_encoder = false;
  bool unsure = false;  // Of the subject, where the encoder could do better.

  [[nodiscard]] bool wants_encoder(double price) const {
    return !by_encoder && (unsure || (is_covered && is_near(prediction, price)));
  }
};

// Safe to use from many threads.
class Classifier {
 public:
  // Loads the screens, or throws a Failure, and starts to load the encoder in the background.
  // `consequence` starts the warning if that fails.
  Classifier(const config::Classifier& settings, encoder::PoolLimits limits,
             std::string consequence = "the encoder is unavailable, so the screen alone decides, less accurately");
  Classifier(const Classifier&) = delete;
  Classifier& operator=(const Classifier&) = delete;
  ~Classifier() { stop(); }

  void stop();  // Finishes the work that it has accepted, and accepts no more.

  [[nodiscard]] const SubjectModel& model() const { return model_; }
  [[nodiscard]] const Adapter* adapter() const { return adapter_ ? &*adapter_ : nullptr; }
  [[nodiscard]] const InjectionScreen& injection_screen() const { return injection_screen_; }
  [[nodiscard]] const BackgroundEncoder& encoder() const { return encoder_; }
  [[nodiscard]] bool is_multilingual() const { return is_multilingual_; }
  [[nodiscard]] OtherLanguages* other_languages() const { return other_languages_.get(); }  // May be null.
  [[nodiscard]] size_t threads() const { return threads_; }
  [[nodiscard]] bool has_categories() const { return has_categories_; }
  [[nodiscard]] bool can_guard() const { return adapter_ && encoder_.state() == EncoderState::kReady; }

  // `text` is an excerpt(). The encoder's earlier answer for this salt and text is used if there is one.
  Reading screen(SaltedTenant tenant, std::string_view text);

  // These two ask the encoder. `done` is called on any thread, with nothing if the encoder could not start in time.
  // False, and no call, if the encoder is unavailable or its queue is full.
  bool refine(SaltedTenant tenant, std::string_view text, Instant start_by,
              std::function<void(std::optional<Reading>)> done, encoder::Urgency urgency = encoder::Urgency::kQuick);
  bool read(uint64_t salt, encoder::Job window, std::function<void(std::shared_ptr<const WindowReading>)> done);

  void forget(TenantId tenant);

 private:
  struct Screened {
    Scores scores;
    ReasoningFeatures cues{};
    Reading reading{};
  };

  [[nodiscard]] Screened look(std::string_view text, std::string_view language) const;
  [[nodiscard]] Reading improve(Screened seen, std::span<const float> embedding) const;
  // The multilingual profile knows only the shipped subjects.
  [[nodiscard]] bool passes_on_subjects() const { return other_languages_ && has_usual_subjects_ && !has_categories_; }
  [[nodiscard]] bool reasons_by_encoder() const { return reasoning_.encoder_fingerprint == model_.encoder_fingerprint; }

  static constexpr size_t kRememberedTexts = 32'768;
  static constexpr size_t kRememberedWindows = 4096;

  std::string folder_;
  SubjectModel model_;
  ReasoningModel reasoning_;
  std::optional<Screen> usual_screen_;  // For the reasoning model's inputs, where the subjects are a user's own.
  bool is_multilingual_;
  bool has_categories_;
  bool has_usual_subjects_ = true;

  std::optional<Adapter> adapter_;
  InjectionScreen injection_screen_;
  size_t threads_;
  TenantLru<Reading> remembered_{kRememberedTexts};
  TenantLru<std::shared_ptr<const WindowReading>> windows_{kRememberedWindows};
  Categories categories_;
  std::unique_ptr<OtherLanguages> other_languages_;
  BackgroundEncoder encoder_;
};

}  // namespace reckon::classify
