#include "classify/classifier.h"

#include "base/log.h"
#include "base/text.h"

namespace reckon::classify {

Classifier::Classifier(const config::Classifier& settings, encoder::PoolLimits limits)
    : model_(SubjectModel::load(settings.models.empty() ? shipped_models_folder() : settings.models)) {
  if (!settings.use_encoder) {
    state_ = EncoderState::kUnavailable;
    return;
  }
  const std::string source = settings.encoder.empty() ? model_.encoder : settings.encoder;
  loader_ = std::jthread([=, this](const std::stop_token& stop) { load_encoder(source, limits, stop); });
}

void Classifier::load_encoder(const std::string& source, encoder::PoolLimits limits, const std::stop_token& stop) {
  try {
    encoder_ = std::make_unique<encoder::Encoder>(hub::Model(source, hub::Settings::from_environment(), stop),
                                                  encoder::Precision::kInt8);
    if (encoder_->fingerprint() != model_.encoder_fingerprint ||
        encoder_->transformer().width * model_.head.hidden_bias.size() != model_.head.hidden.size()) {
      fail(Fault::kBadConfig, "cannot use the encoder " + source, "the subject head was trained on " + model_.encoder,
           "use that encoder, or make a head for this one with `reckon train --encoder`");
    }
    pool_ = std::make_unique<encoder::Pool>(encoder_->transformer(), limits);
    state_ = EncoderState::kReady;
  } catch (const std::exception& failure) {
    if (!stop.stop_requested()) {
      log::warn(concat("the encoder is unavailable, so the screen alone decides, less accurately: ", failure.what()));
    }
    encoder_.reset();
    state_ = EncoderState::kUnavailable;
  }
  state_.notify_all();
}

Reading Classifier::screen(TenantId tenant, std::string_view text) {
  if (auto known = remembered_.find(remembered_.key(tenant, text))) return {std::move(*known), /*by_encoder=*/true};
  Reading reading{model_.decide(model_.screen.score(text))};
  reading.unsure = reading.subject.confidence < model_.sure_from;
  return reading;
}

bool Classifier::refine(TenantId tenant, std::string_view text, Instant start_by,
                        std::function<void(std::optional<Reading>)> done) {
  if (state_ != EncoderState::kReady) return false;
  auto finish = [this, done = std::move(done), from_screen = model_.screen.score(text),
                 key = remembered_.key(tenant, text)](const encoder::Hidden* hidden) {
    if (hidden == nullptr) return done(std::nullopt);
    Subject subject = model_.decide(model_.combine(from_screen, model_.head.score(hidden->embedding())));
    remembered_.put(key, subject);
    done(Reading{std::move(subject), /*by_encoder=*/true});
  };
  return pool_->submit({tenant, encoder_->tokenize(text, kEncoderWindowTokens).ids, start_by, std::move(finish)});
}

}  // namespace reckon::classify
