#include "cli/commands.h"
#include "cli/rows.h"
#include "json/writer.h"
#include "policy/analysis.h"
#include "policy/reasoning.h"

namespace reckon::cli {
namespace {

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

std::string describe(const config::Config& config, const policy::Models& models, std::string_view text,
                     const policy::Analysis& analysis) {
  const classify::Subject& subject = analysis.reading.subject;
  const ReadBy by_screen = analysis.reading.unsure ? ReadBy::kEncoderUnavailable : ReadBy::kScreen;
  json::Writer line;
  line.begin_object().field("category", subject.name).field("confidence", subject.confidence);
  line.field("read_by", name_of(analysis.reading.by_encoder ? ReadBy::kEncoder : by_screen));
  line.key("reasoning").begin_object();
  line.field("mode", policy::choose_by_subject(config.reasoning, subject).thinks == true ? "on" : "off");
  line.field("score", policy::reasoning_score(config.reasoning, models.classifier->model(), subject)).end_object();
  line.key("injection")
      .begin_object()
      .field("flagged", analysis.is_attempt)
      .field("score", analysis.findings.injection)
      .end_object();
  line.key("pii").begin_array();
  for (const auto& [span, type, score] : policy::in_code_points(text, analysis.findings.pii)) {
    line.begin_object()
        .field("start", span.begin)
        .field("end", span.end)
        .field("type", type)
        .field("score", score)
        .end_object();
  }
  line.end_array();
  if (analysis.findings.unchecked_bytes > 0) line.field("unchecked", analysis.findings.unchecked_bytes);
  if (!config.signals.empty()) {
    line.key("signals").begin_object();
    for (size_t i = 0; i < config.signals.size(); ++i)
      write_signal(line.key(config.signals[i].name), analysis.signals[i]);
    line.end_object();
  }
  return line.end_object().take();
}

}  // namespace

int classify(const ClassifyOptions& options) {
  if (!options.text && options.jsonl.empty()) {
    fail(Fault::kBadInput, "there is nothing to classify", "", "pass a text in quotes, or --jsonl FILE");
  }
  const config::Config config = options.config.empty() ? config::Config() : config::load(options.config);
  const std::vector<std::string> all_texts = options.text ? std::vector{*options.text} : read_texts(options.jsonl);
  const policy::Models models = policy::Models::await(config, options.threads);
  const Instant start = Clock::now();
  print_answers(all_texts, [&](std::span<const std::string> texts, std::span<std::string> lines) {
    const std::vector<policy::Analysis> analyses =
        policy::analyse(models, config.guards, texts, {.guards = !options.no_guards});
    for (size_t i = 0; i < texts.size(); ++i) lines[i] = describe(config, models, texts[i], analyses[i]);
  });
  if (options.timing) print_timing(Clock::now() - start);
  return 0;
}

}  // namespace reckon::cli
