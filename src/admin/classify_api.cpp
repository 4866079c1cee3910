#include "admin/classify_api.h"

#include "base/text.h"
#include "guards/masking.h"
#include "json/writer.h"

namespace reckon::admin {
namespace {

using analysis::Analysis;

constexpr size_t kMostTexts = 1024;
constexpr size_t kMostBytes = kMiB;
constexpr Duration kLongestClassifying = 2min;
constexpr double kConfident = 0.7;

request::Answer failure(int status, std::string_view code, std::string_view message) {
  json::Writer out;
  out.begin_object().key("error").begin_object().field("code", code).field("message", message);
  out.field("timestamp", audit::timestamp(std::chrono::system_clock::now()));
  return request::json_answer(status, out.end_object().end_object().take());
}

class Report {
 public:
  Report(const request::Snapshot& snapshot, Duration spent)
      : snapshot_(snapshot), milliseconds_(std::chrono::duration_cast<std::chrono::milliseconds>(spent).count()) {}

  void intent(const Analysis& analysis, json::Value options) {
    const classify::Subject& subject = analysis.reading.subject;
    out.begin_object()
        .key("classification")
        .begin_object()
        .field("category", subject.name)
        .field("confidence", subject.confidence);
    end();
    probabilities(subject, options);
    if (!snapshot_.catalog.models().empty()) out.field("recommended_model", snapshot_.catalog.models()[0].name());
    const bool confident = subject.confidence >= options["confidence_threshold"].number().value_or(kConfident);
    out.field("routing_decision", confident ? "high_confidence_specialized" : "low_confidence_general").end_object();
  }

  void pii(const std::string& text, const Analysis& analysis, json::Value options) {
    std::vector<classify::PiiSpan> spans = analysis.findings.pii;
    std::erase_if(spans, [&](const classify::PiiSpan& found) {
      bool wanted = !options["entity_types"].has_children();
      for (const json::Value type : options["entity_types"].items())
        wanted = wanted || fold_name(type.string()) == fold_name(found.type);
      return !wanted || found.score < options["confidence_threshold"].number().value_or(0);
    });
    const std::vector<classify::PiiSpan> counted = analysis::in_code_points(text, spans);
    const bool masks = options["mask_entities"].is_true();
    guards::Placeholders placeholders;
    std::string masked;
    size_t kept = 0;
    out.begin_object().field("has_pii", !spans.empty()).key("entities").begin_array();
    for (size_t i = 0; i < spans.size(); ++i) {
      const auto& [span, type, score] = spans[i];
      const std::string placeholder = placeholders.placeholder(type, text.substr(span.begin, span.size()));
      append(masked, text.substr(kept, span.begin - kept), placeholder);
      kept = span.end;
      out.begin_object().field("type", type).field("value", "[DETECTED]").field("confidence", score);
      out.field("start_position", counted[i].span.begin).field("end_position", counted[i].span.end);
      if (masks) out.field("masked_value", placeholder);
      out.end_object();
    }
    out.end_array();
    if (masks) out.field("masked_text", masked + text.substr(kept));
    out.field("security_recommendation", spans.empty() ? "allow" : "block");
    end();
  }

  void security(const Analysis& analysis) {
    const bool found = analysis.is_attempt;
    const std::vector<std::string_view> kinds(found ? 1 : 0, "jailbreak");
    out.begin_object()
        .field("is_jailbreak", found)
        .field("risk_score", analysis.findings.injection)
        .array("detection_types", kinds);
    out.field("confidence", certainty(analysis))
        .field("recommendation", found ? "block" : "allow")
        .array("patterns_detected", kinds);
    end();
  }

  void batch(std::span<const Analysis> analyses, std::string_view task, json::Value options) {
    std::map<std::string, size_t> counts;
    double sum = 0;
    size_t doubtful = 0;
    out.begin_object().key("results").begin_array();
    for (const Analysis& analysis : analyses) {
      const std::vector<classify::PiiSpan>& spans = analysis.findings.pii;
      std::pair result{analysis.reading.subject.name, analysis.reading.subject.confidence};
      if (task == "pii") result = {spans.empty() ? "no_pii" : spans[0].type, spans.empty() ? 1 : spans[0].score};
      if (task == "security") result = {analysis.is_attempt ? "jailbreak" : "safe", certainty(analysis)};
      out.begin_object().field("category", result.first).field("confidence", result.second);
      if (task != "pii" && task != "security") probabilities(analysis.reading.subject, options);
      end();
      ++counts[result.first];
      sum += result.second;
      doubtful += result.second < kConfident ? 1 : 0;
    }
    out.end_array()
        .field("total_count", analyses.size())
        .key("statistics")
        .begin_object()
        .key("category_distribution")
        .begin_object();
    for (const auto& [name, count] : counts) out.field(name, count);
    out.end_object()
        .field("avg_confidence", sum / static_cast<double>(analyses.size()))
        .field("low_confidence_count", doubtful)
        .end_object();
    end();
  }

  void end() { out.field("processing_time_ms", milliseconds_).end_object(); }

  json::Writer out;

 private:
  static float certainty(const Analysis& analysis) {
    return analysis.is_attempt ? analysis.findings.injection : 1 - analysis.findings.injection;
  }

  void probabilities(const classify::Subject& subject, json::Value options) {
    if (!options["return_probabilities"].is_true()) return;
    const std::vector<std::string>& labels = snapshot_.models.classifier->model().labels;
    std::map<std::string_view, float> shares;
    for (size_t i = 0; i < labels.size(); ++i)
      shares[labels[i] == classify::kEveryday ? classify::kOther : labels[i]] += subject.probabilities[i];
    out.key("probabilities").begin_object();
    for (const auto& [name, share] : shares) out.field(name, share);
    out.end_object();
  }

  const request::Snapshot& snapshot_;
  int64_t milliseconds_;
};

std::string describe(Report report, std::string_view task, json::Value request, const std::string& text,
                     std::span<const Analysis> analyses) {
  if (task == "intent") report.intent(analyses[0], request["options"]);
  if (task == "pii") report.pii(text, analyses[0], request["options"]);
  if (task == "security") report.security(analyses[0]);
  if (task == "batch") report.batch(analyses, request["task_type"].string(), request["options"]);
  if (task == "combined") {
    report.out.begin_object().key("intent");
    report.intent(analyses[0], request["intent_options"]);
    report.out.key("pii");
    report.pii(text, analyses[0], request["pii_options"]);
    report.out.key("security");
    report.security(analyses[0]);
    report.end();
  }
  return report.out.take();
}

}  // namespace

net::Task<request::Answer> answer_classify(const request::Snapshot& snapshot, net::Loop& loop, std::string task,
                                           std::string body) {
  if (std::ranges::count(kClassifyTasks, task) == 0)
    co_return failure(404, "NOT_FOUND", "there is no such task; use one of: " + join(kClassifyTasks, ", "));
  if (body.size() > kMostBytes) co_return failure(413, "INVALID_INPUT", "the body is over 1 MB; send less at a time");
  const auto document = json::Document::parse(body);
  if (!document) co_return failure(400, "INVALID_INPUT", document.error().line());
  const json::Value request = document->root();
  std::vector<std::string> texts(task == "batch" ? 0 : 1, request["text"].string());
  if (task == "batch") {
    for (const json::Value text : request["texts"].items()) texts.push_back(text.string());
  }
  if (texts.empty() || texts.size() > kMostTexts || std::ranges::count(texts, "") > 0) {
    co_return failure(400, "INVALID_INPUT",
                      concat(R"(send "text", or for a batch up to )", kMostTexts, R"( "texts"; none may be empty)"));
  }
  const std::string kind = task == "batch" ? request["task_type"].string() : task;
  const bool is_intent = kind.empty() || kind == "intent" || kind == "all";
  if (task == "batch" && !is_intent && kind != "pii" && kind != "security") {
    co_return failure(400, "INVALID_TASK_TYPE", "task_type is not one of: intent, pii, security, all");
  }
  if (!snapshot.models.classifier || (!is_intent && !snapshot.models.classifier->can_guard())) {
    co_return failure(503, "CLASSIFICATION_ERROR", "the encoder is off, loading or unavailable; /readyz says which");
  }

  const Instant start = Clock::now();
  net::Event finished(loop);
  const auto analyses = std::make_shared<std::vector<Analysis>>();
  analysis::analyse(snapshot.models, snapshot.config, texts, {.guards = !is_intent},
                    [analyses, wake = finished.waker()](std::vector<Analysis> results) {
                      *analyses = std::move(results);
                      wake();
                    });
  const bool in_time = co_await finished.wait_until(start + kLongestClassifying);
  if (!in_time ||
      std::ranges::any_of(*analyses, [](const Analysis& one) { return one.findings.unchecked_bytes > 0; })) {
    co_return failure(503, "CLASSIFICATION_ERROR", "the encoder is too busy; try again, or raise classifier.threads");
  }
  co_return request::json_answer(200, describe({snapshot, Clock::now() - start}, task, request, texts[0], *analyses));
}

}  // namespace reckon::admin
