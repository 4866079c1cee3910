#include "classify/classifier.h"

namespace reckon::classify {

Classifier::Classifier(const config::Classifier& settings, encoder::PoolLimits limits)
    : folder_(settings.models.empty() ? shipped_models_folder(settings.profile) : settings.models),
      model_(SubjectModel::load(folder_)),
      threads_(limits.threads) {
  if (Adapter::is_in(folder_)) adapter_.emplace(folder_);
  injection_screen_ =
      adapter_ ? adapter_->screen() : Adapter(shipped_models_folder(config::Classifier().profile)).screen();
  if (!settings.use_encoder) return;
  const auto check = [this](const encoder::Encoder& loaded, const hub::Model& files) {
    const size_t width = loaded.transformer().width;
    if (loaded.fingerprint() != model_.encoder_fingerprint ||
        width * model_.head.hidden_bias.size() != model_.head.hidden.size() ||
        (adapter_ && adapter_->width() != width)) {
      fail(
          Fault::kBadConfig, "cannot use the encoder " + files.source(),
          "the subject head was trained on " + model_.encoder + (adapter_ ? ", with the adapter that it had then" : ""),
          "use that encoder, or make a head for this one with `reckon train --encoder`");
    }
  };
  encoder_.start(settings.encoder.empty() ? model_.encoder : settings.encoder, adapter_ ? &adapter_->file() : nullptr,
                 limits, check, "the encoder is unavailable, so the screen alone decides, less accurately");
}

Reading Classifier::screen(TenantId tenant, std::string_view text) {
  if (auto known = remembered_.find(remembered_.key(tenant, text))) return std::move(*known);
  Reading reading{model_.decide(model_.screen.score(text))};
  reading.unsure = reading.subject.confidence < model_.sure_from;
  return reading;
}

bool Classifier::refine(TenantId tenant, std::string_view text, Instant start_by,
                        std::function<void(std::optional<Reading>)> done, encoder::Urgency urgency) {
  if (encoder_.state() != EncoderState::kReady) return false;
  auto finish = [this, done = std::move(done), from_screen = model_.screen.score(text),
                 key = remembered_.key(tenant, text)](const std::shared_ptr<const WindowReading>& window) {
    if (!window) return done(std::nullopt);
    Reading reading{model_.decide(model_.combine(from_screen, model_.head.score(window->embedding))),
                    /*by_encoder=*/true};
    remembered_.put(key, reading);
    done(std::move(reading));
  };
  return read({tenant, first_window(encoder_.model(), text).ids, start_by, {}, urgency}, std::move(finish));
}

bool Classifier::read(encoder::Job window, std::function<void(std::shared_ptr<const WindowReading>)> done) {
  const auto key = windows_.key(
      window.tenant, {reinterpret_cast<const char*>(window.ids.data()), window.ids.size() * sizeof(int32_t)});
  if (auto known = windows_.find(key)) {
    done(std::move(*known));
    return true;
  }
  window.done = [this, key, done = std::move(done)](const encoder::Hidden* hidden) {
    if (hidden == nullptr) return done(nullptr);
    const auto reading = std::make_shared<WindowReading>(hidden->embedding());
    if (adapter_) adapter_->read(*hidden, *reading);
    windows_.put(key, reading);
    done(reading);
  };
  return encoder_.submit(std::move(window));
}

}  // namespace reckon::classify
