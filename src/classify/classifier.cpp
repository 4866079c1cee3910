#include "classify/classifier.h"

#include "base/text.h"

namespace reckon::classify {
namespace {

std::string default_folder() { return shipped_models_folder(config::Classifier().profile); }

}  // namespace

// A user's folder may hold only a subject model. The rest then comes from the default profile, without its encoder.
Classifier::Classifier(const config::Classifier& settings, encoder::PoolLimits limits, std::string consequence)
    : folder_(settings.models.empty() ? shipped_models_folder(settings.profile) : settings.models),
      model_(SubjectModel::load(folder_)),
      reasoning_(ReasoningModel::load(ReasoningModel::is_in(folder_) ? folder_ : default_folder())),
      is_multilingual_(model_.is_multilingual()),
      has_categories_(!settings.categories.empty()),
      threads_(limits.threads) {
  if (Adapter::is_in(folder_)) adapter_.emplace(folder_);
  injection_screen_ = adapter_ ? adapter_->screen() : Adapter(default_folder()).screen();
  if (reasoning_.subjects != model_.labels) usual_screen_ = SubjectModel::load(default_folder()).screen;
  if (usual_screen_ && usual_screen_->bias.size() != reasoning_.subjects.size()) {
    fail(Fault::kBadConfig, "cannot use the models in " + folder_, "their subjects differ",
         "make the folder again with `reckon train`");
  }
  if (!settings.use_encoder) return;
  has_usual_subjects_ =
      !usual_screen_ && (settings.models.empty() || model_.labels == SubjectModel::load(default_folder()).labels);
  if (settings.other_languages && !is_multilingual_)
    other_languages_ = std::make_unique<OtherLanguages>(settings, limits);
  const auto prepare = [this, limits, categories = settings.categories](const encoder::Encoder& loaded,
                                                                        const hub::Model& files) {
    const size_t width = loaded.transformer().width;
    if (loaded.fingerprint() != model_.encoder_fingerprint ||
        width * model_.head.hidden_bias.size() != model_.head.hidden.size() ||
        (adapter_ && adapter_->width() != width) || (reasons_by_encoder() && reasoning_.width != width)) {
      fail(
          Fault::kBadConfig, "cannot use the encoder " + files.source(),
          "the subject head was trained on " + model_.encoder + (adapter_ ? ", with the adapter that it had then" : ""),
          "use that encoder, or make a head for this one with `reckon train --encoder`");
    }
    const bool embeds_sentences = lower(model_.encoder).find("minilm") != std::string::npos;
    if (has_categories_)
      categories_.load(categories, embeds_sentences ? files.source() : std::string(hub::kDefaultEncoder), limits);
  };
  encoder_.start(settings.encoder.empty() ? model_.encoder : settings.encoder, adapter_ ? &adapter_->file() : nullptr,
                 limits, prepare, std::move(consequence));
}

// Each one's threads may call the other, so both stop before either goes.
void Classifier::stop() {
  if (other_languages_) other_languages_->stop();
  encoder_.stop();
}

Classifier::Screened Classifier::look(std::string_view text, std::string_view language) const {
  std::vector<Feature> features = extract_features(text);
  Screened seen{model_.screen.score(features)};
  Reading& reading = seen.reading;
  reading.subject = model_.decide(seen.scores);
  const std::vector<float> subjects =
      usual_screen_ ? softmax(usual_screen_->score(features)) : reading.subject.probabilities;
  seen.cues = ReasoningFeatures::of(text, std::move(features), subjects);
  reading.prediction = reasoning_.predict(seen.cues);
  reading.language = language;
  reading.is_covered = reading.language == kEnglish;
  reading.unsure = reading.subject.confidence < model_.sure_from || has_categories_ ||
                   ((is_multilingual_ || passes_on_subjects()) && !reading.is_covered);
  return seen;
}

Reading Classifier::screen(SaltedTenant tenant, std::string_view text) {
  Classifier* other = passes_on_subjects() ? other_languages_->ready() : nullptr;
  const std::string_view language = language_of(text);
  Classifier& reader = other != nullptr && language != kEnglish ? *other : *this;
  if (auto known = reader.remembered_.find(reader.remembered_.key(tenant, text))) return std::move(*known);
  return reader.look(text, language).reading;
}

Reading Classifier::improve(Screened seen, std::span<const float> embedding) const {
  Reading& reading = seen.reading;
  const bool is_foreign = !reading.is_covered;
  // A subject that the screen is sure of stays, so that it does not depend on why the encoder was asked.
  if (is_foreign && is_multilingual_) std::ranges::fill(seen.scores, 0.0F);
  if (reading.subject.confidence < model_.sure_from || (is_foreign && is_multilingual_)) {
    reading.subject = model_.decide(model_.combine(seen.scores, model_.head.score(embedding)));
  }

  if (reasons_by_encoder()) reading.prediction = reasoning_.predict(seen.cues, embedding, is_foreign);
  reading.is_covered = !is_foreign || (is_multilingual_ && reasons_by_encoder());
  reading.by_encoder = true;
  reading.unsure = false;
  return std::move(reading);
}

bool Classifier::refine(SaltedTenant tenant, std::string_view text, Instant start_by,
                        std::function<void(std::optional<Reading>)> done, encoder::Urgency urgency) {
  if (encoder_.state() != EncoderState::kReady) return false;
  const std::string_view language = language_of(text);
  if (passes_on_subjects() && language != kEnglish) {
    other_languages_->load([=, this, done = std::move(done), text = std::string(text)] {
      Classifier* other = other_languages_->ready();
      if (other == nullptr || !other->refine(tenant, text, start_by, done, urgency)) done(std::nullopt);
    });
    return true;
  }
  auto finish = [=, this, done = std::move(done),
                 text = std::string(text)](const std::shared_ptr<const WindowReading>& window) {
    if (!window) return done(std::nullopt);
    auto settle = [this, done, key = remembered_.key(tenant, text),
                   reading =
                       improve(look(text, language), window->embedding)](std::optional<Categories::Match> own) mutable {
      if (!own) return done(std::nullopt);
      if (!own->name.empty())
        reading.subject = {std::move(own->name), own->similarity, false, reading.subject.probabilities};
      remembered_.put(key, reading);
      done(std::move(reading));
    };
    has_categories_ ? categories_.match({tenant.tenant, {}, start_by, {}, urgency}, text, settle)
                    : settle(Categories::Match());
  };
  return read(tenant.salt, {tenant.tenant, first_window(encoder_.model(), text).ids, start_by, {}, urgency},
              std::move(finish));
}

bool Classifier::read(uint64_t salt, encoder::Job window,
                      std::function<void(std::shared_ptr<const WindowReading>)> done) {
  const auto key = windows_.key(SaltedTenant(window.tenant, salt), {reinterpret_cast<const char*>(window.ids.data()),
                                                                    window.ids.size() * sizeof(int32_t)});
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

void Classifier::forget(TenantId tenant) {
  remembered_.forget(tenant);
  windows_.forget(tenant);
  if (Classifier* other = other_languages_ ? other_languages_->ready() : nullptr) other->forget(tenant);
}

}  // namespace reckon::classify
