#include "classify/classifier.h"

namespace reckon::classify {

Classifier::Classifier(const config::Classifier& settings, encoder::PoolLimits limits)
    : model_(SubjectModel::load(settings.models.empty() ? shipped_models_folder() : settings.models)) {
  if (!settings.use_encoder) return;
  const auto check = [this](const encoder::Encoder& loaded, const hub::Model& files) {
    if (loaded.fingerprint() != model_.encoder_fingerprint ||
        loaded.transformer().width * model_.head.hidden_bias.size() != model_.head.hidden.size()) {
      fail(Fault::kBadConfig, "cannot use the encoder " + files.source(),
           "the subject head was trained on " + model_.encoder,
           "use that encoder, or make a head for this one with `reckon train --encoder`");
    }
  };
  encoder_.start(settings.encoder.empty() ? model_.encoder : settings.encoder, limits, check,
                 "the encoder is unavailable, so the screen alone decides, less accurately");
}

Reading Classifier::screen(TenantId tenant, std::string_view text) {
  if (auto known = remembered_.find(remembered_.key(tenant, text))) return {std::move(*known), /*by_encoder=*/true};
  Reading reading{model_.decide(model_.screen.score(text))};
  reading.unsure = reading.subject.confidence < model_.sure_from;
  return reading;
}

bool Classifier::refine(TenantId tenant, std::string_view text, Instant start_by,
                        std::function<void(std::optional<Reading>)> done) {
  if (encoder_.state() != EncoderState::kReady) return false;
  auto finish = [this, done = std::move(done), from_screen = model_.screen.score(text),
                 key = remembered_.key(tenant, text)](const encoder::Hidden* hidden) {
    if (hidden == nullptr) return done(std::nullopt);
    Subject subject = model_.decide(model_.combine(from_screen, model_.head.score(hidden->embedding())));
    remembered_.put(key, subject);
    done(Reading{std::move(subject), /*by_encoder=*/true});
  };
  return encoder_.submit(
      {tenant, encoder_.model().tokenize(text, kEncoderWindowTokens).ids, start_by, std::move(finish)});
}

}  // namespace reckon::classify
