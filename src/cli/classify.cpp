#include <deque>
#include <latch>

#include "base/parallel.h"
#include "classify/classifier.h"
#include "classify/signal.h"
#include "cli/commands.h"
#include "cli/rows.h"
#include "json/writer.h"
#include "policy/reasoning.h"

namespace reckon::cli {
namespace {

struct Readings {
  classify::Reading subject;
  std::vector<classify::SignalReading> signals;
};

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

std::string describe(const config::Config& config, const classify::SubjectModel& model, const Readings& readings) {
  const classify::Subject& subject = readings.subject.subject;
  const ReadBy by_screen = readings.subject.unsure ? ReadBy::kEncoderUnavailable : ReadBy::kScreen;
  json::Writer line;
  line.begin_object().field("category", subject.name).field("confidence", subject.confidence);
  line.field("read_by", name_of(readings.subject.by_encoder ? ReadBy::kEncoder : by_screen))
      .key("reasoning")
      .begin_object();
  line.field("mode", policy::choose_by_subject(config.reasoning, subject).thinks == true ? "on" : "off");
  line.field("score", policy::reasoning_score(config.reasoning, model, subject)).end_object();
  if (!config.signals.empty()) {
    line.key("signals").begin_object();
    for (size_t i = 0; i < config.signals.size(); ++i)
      write_signal(line.key(config.signals[i].name), readings.signals[i]);
    line.end_object();
  }
  return line.end_object().take();
}

// Counts `pending` down once for the subject and once for each signal.
void start_reading(const std::string& text, classify::Classifier& classifier, std::deque<classify::Signal>& signals,
                   Readings& readings, std::latch& pending) {
  const std::string excerpt = classify::excerpt(text);
  readings = {classifier.screen(TenantId::kAnonymous, excerpt), std::vector<classify::SignalReading>(signals.size())};
  const auto refined = [&](const std::optional<classify::Reading>& reading) {
    if (reading) readings.subject = *reading;
    pending.count_down();
  };
  if (!readings.subject.unsure || !classifier.refine(TenantId::kAnonymous, excerpt, Instant::max(), refined))
    pending.count_down();
  for (size_t i = 0; i < signals.size(); ++i) {
    signals[i].read(TenantId::kAnonymous, text, [&, i](classify::SignalReading reading) {
      readings.signals[i] = std::move(reading);
      pending.count_down();
    });
  }
}

}  // namespace

int classify(const ClassifyOptions& options) {
  if (!options.text && options.jsonl.empty()) {
    fail(Fault::kBadInput, "there is nothing to classify", "", "pass a text in quotes, or --jsonl FILE");
  }
  const config::Config config = options.config.empty() ? config::Config() : config::load(options.config);
  const std::vector<std::string> all_texts = options.text ? std::vector{*options.text} : read_texts(options.jsonl);
  const encoder::PoolLimits limits{.threads = options.threads > 0 ? options.threads : available_cores(),
                                   .waiting_per_tenant = all_texts.size()};
  classify::Classifier classifier(config.classifier, limits);
  policy::check_categories(config.reasoning, classifier.model());
  classifier.encoder().await();
  std::deque<classify::Signal> signals;
  for (const config::Signal& settings : config.signals) {
    const classify::BackgroundEncoder& encoder = signals.emplace_back(settings, limits).encoder();
    encoder.await();
    if (encoder.state() != classify::EncoderState::kReady) return 1;  // The log has said why.
  }

  const Instant start = Clock::now();
  print_answers(all_texts, [&](std::span<const std::string> texts, std::span<std::string> lines) {
    std::vector<Readings> readings(texts.size());
    std::latch pending(std::ssize(texts) * (1 + std::ssize(signals)));
    for (size_t i = 0; i < texts.size(); ++i) start_reading(texts[i], classifier, signals, readings[i], pending);
    pending.wait();
    for (size_t i = 0; i < texts.size(); ++i) lines[i] = describe(config, classifier.model(), readings[i]);
  });
  if (options.timing) print_timing(Clock::now() - start);
  return 0;
}

}  // namespace reckon::cli
