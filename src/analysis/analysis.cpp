#include "analysis/analysis.h"

#include <future>

#include "base/parallel.h"
#include "base/text.h"
#include "base/utf8.h"
#include "guards/enforcement.h"
#include "reasoning/choice.h"
#include "rules/matcher.h"

namespace reckon::analysis {
namespace {

using classify::EncoderState;

// Reports when the last reader lets go of it.
struct Batch {
  Batch(const config::Config& config, size_t texts, std::function<void(std::vector<Analysis>)> report)
      : guards(config.guards.at_least_flagging()),
        price(config.reasoning.price),
        results(texts),
        done(std::move(report)) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() { done(std::move(results)); }

  config::Guards guards;
  double price;
  std::vector<Analysis> results;
  std::function<void(std::vector<Analysis>)> done;
};

// After the guards, whose first window is most often the one that the subject needs.
void read_subject(classify::Classifier& classifier, const std::string& excerpt, const std::shared_ptr<Batch>& batch,
                  Analysis& analysis) {
  analysis.reading = classifier.screen(SaltedTenant(), excerpt);
  if (!analysis.reading.wants_encoder(batch->price)) return;
  classifier.refine(
      SaltedTenant(), excerpt, Instant::max(),
      [batch, &analysis](std::optional<classify::Reading> reading) {
        if (reading) analysis.reading = std::move(*reading);
      },
      encoder::Urgency::kPatient);
}

void write_signal(json::Writer& line, const classify::SignalReading& reading) {
  line.begin_object();
  if (reading.truncated) line.field("truncated", true);
  if (reading.per_token) line.key("spans").begin_array();
  for (const classify::Finding& finding : reading.findings) {
    if (reading.per_token) line.begin_object().field("start", finding.start).field("end", finding.end);
    line.field("label", finding.label).field("score", finding.score);
    if (reading.per_token) line.end_object();
  }
  if (reading.per_token) line.end_array();
  line.end_object();
}

}  // namespace

Models Models::load(const config::Config& config, encoder::PoolLimits limits, const Models& before) {
  const auto is_usable = [](const auto& model) {
    return model && model->encoder().state() != EncoderState::kUnavailable;
  };
  Models next{.classifier_settings = config.classifier, .patterns = config.guards.patterns};
  const bool is_same = is_usable(before.classifier) && before.classifier_settings == config.classifier;
  next.classifier = is_same ? before.classifier : std::make_shared<classify::Classifier>(config.classifier, limits);
  // The findings outlast a change that cannot alter them, or long conversations would lose their masks.
  config::Classifier alike = before.classifier_settings;
  alike.threads = config.classifier.threads;
  alike.categories = config.classifier.categories;
  const bool finds_same =
      is_usable(before.classifier) && alike == config.classifier && before.patterns == next.patterns;
  next.scans = finds_same ? before.scans : std::make_shared<classify::ScanContext>(next.patterns);
  rules::check_categories(config, next.classifier->model());
  guards::check_guards(config, *next.classifier, next.scans->patterns);
  for (const config::Signal& settings : config.signals) {
    const auto kept =
        std::ranges::find_if(before.signals, [&](const auto& s) { return is_usable(s) && s->settings() == settings; });
    next.signals.push_back(kept != before.signals.end() ? *kept : std::make_shared<classify::Signal>(settings, limits));
  }
  return next;
}

void Models::load_for_retrieval(const config::Config& config, const Models& before) {
  const auto kept_or_new = [&]<class Model>(const std::shared_ptr<Model>& known, const std::string& source) {
    const bool is_usable = known && known->source() == source && known->encoder().state() != EncoderState::kUnavailable;
    return is_usable ? known : std::make_shared<Model>(source, config.classifier.threads);
  };
  const bool finds_rewordings = config.cache.mode == config::CacheMode::kSimilar;
  if (finds_rewordings || config.tools.select > 0) embedder = kept_or_new(before.embedder, config.embedder);
  if (finds_rewordings) verifier = kept_or_new(before.verifier, config.cache.verifier);
}

Models Models::await(const config::Config& config, size_t threads) {
  Models models = load(config, {.threads = threads > 0 ? threads : available_cores(), .waiting_per_tenant = SIZE_MAX});
  models.classifier->encoder().await();
  if (classify::OtherLanguages* other = models.classifier->other_languages()) other->wait_for_downloads();
  for (const auto& signal : models.signals) {
    signal->encoder().await();
    if (signal->encoder().state() == EncoderState::kReady) continue;
    fail(Fault::kBadConfig, "cannot use the signal " + quote(signal->settings().name), "the warning above says why",
         "fix it, or take it out");
  }
  return models;
}

void analyse(const Models& models, const config::Config& config, std::span<const std::string> texts, Wanted wanted,
             std::function<void(std::vector<Analysis>)> done) {
  const auto batch = std::make_shared<Batch>(config, texts.size(), std::move(done));
  classify::Classifier& classifier = *models.classifier;
  for (size_t i = 0; i < texts.size(); ++i) {
    Analysis& analysis = batch->results[i];
    analysis.signals.resize(models.signals.size());
    for (size_t n = 0; n < models.signals.size(); ++n) {
      models.signals[n]->read(
          TenantId::kAnonymous, texts[i],
          [batch, &slot = analysis.signals[n]](classify::SignalReading reading) { slot = std::move(reading); });
    }
    if (!wanted.guards) {
      read_subject(classifier, classify::excerpt(texts[i]), batch, analysis);
      continue;
    }
    const auto scan = std::make_shared<classify::Scan>(classifier, models.scans, classify::Scan::Terms());
    scan->add(
        std::nullopt, [&] { return texts[i]; },
        wanted.origin == api::Origin::kRetrieved ? classify::Scan::Kind::kRetrieved : classify::Scan::Kind::kPrompt);
    scan->start([batch, wanted, &analysis, &classifier,
                 excerpt = classify::excerpt(texts[i])](const classify::Scan::Results& results) {
      analysis.findings = *results.texts[0];
      analysis.is_attempt = guards::is_attempt(batch->guards, wanted.origin, analysis.findings);
      std::erase_if(analysis.findings.pii, [&](const auto& span) {
        return batch->guards.action_for(span.type, span.score) == config::Action::kOff;
      });
      if (wanted.subject) read_subject(classifier, excerpt, batch, analysis);
    });
  }
}

std::vector<Analysis> analyse(const Models& models, const config::Config& config, std::span<const std::string> texts,
                              Wanted wanted) {
  constexpr size_t kRound = 1024;
  std::vector<Analysis> all;
  for (; !texts.empty(); texts = texts.subspan(std::min(kRound, texts.size()))) {
    const auto answer = std::make_shared<std::promise<std::vector<Analysis>>>();
    auto future = answer->get_future();
    analyse(models, config, texts.first(std::min(kRound, texts.size())), wanted,
            [answer](std::vector<Analysis> results) { answer->set_value(std::move(results)); });
    std::ranges::move(future.get(), std::back_inserter(all));
  }
  return all;
}

void write_findings(json::Writer& line, const config::Config& config, std::string_view text, const Analysis& analysis) {
  const classify::Reading& reading = analysis.reading;
  const ReadBy by_screen = reading.unsure ? ReadBy::kEncoderUnavailable : ReadBy::kScreen;
  line.field("category", reading.subject.name).field("confidence", reading.subject.confidence);
  line.field("read_by", name_of(reading.by_encoder ? ReadBy::kEncoder : by_screen)).field("language", reading.language);
  line.key("reasoning")
      .begin_object()
      .field("mode", reasoning::is_worth_thinking(config.reasoning, reading) ? "on" : "off");
  line.field("score", reading.prediction.score())
      .field("gain", reading.prediction.gain)
      .field("cost", std::round(reading.prediction.tokens));
  if (!reading.is_covered) line.field("covered", false);
  line.end_object()
      .key("injection")
      .begin_object()
      .field("flagged", analysis.is_attempt)
      .field("score", analysis.findings.injection);
  line.end_object().key("pii").begin_array();
  for (const auto& [span, type, score] : in_code_points(text, analysis.findings.pii)) {
    line.begin_object()
        .field("start", span.begin)
        .field("end", span.end)
        .field("type", type)
        .field("score", score)
        .end_object();
  }
  line.end_array();
  if (analysis.findings.unchecked_bytes > 0) line.field("unchecked", analysis.findings.unchecked_bytes);
  if (config.signals.empty()) return;
  line.key("signals").begin_object();
  for (size_t i = 0; i < config.signals.size(); ++i)
    write_signal(line.key(config.signals[i].name), analysis.signals[i]);
  line.end_object();
}

std::vector<classify::PiiSpan> in_code_points(std::string_view text, std::vector<classify::PiiSpan> spans) {
  size_t at = 0;
  uint32_t count = 0;
  for (classify::PiiSpan& found : spans) {
    for (uint32_t* offset : {&found.span.begin, &found.span.end}) {
      for (; at < *offset; ++count) utf8::next(text, at);
      *offset = count;
    }
  }
  return spans;
}

}  // namespace reckon::analysis
