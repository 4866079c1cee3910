#include "classify/signal.h"

#include <cmath>

#include "base/text.h"
#include "classify/labels.h"
#include "classify/subject_model.h"
#include "encoder/families.h"

namespace reckon::classify {
namespace {

// Tokenizing stops here, since a text can be megabytes long. No real text fills a token with more.
constexpr size_t kMostBytesPerToken = 16;

bool has_span_prefix(std::string_view label) { return label.starts_with("B-") || label.starts_with("I-"); }

size_t code_points(std::string_view text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, utf8::is_continuation));
}

}  // namespace

Signal::Signal(config::Signal settings, encoder::PoolLimits limits) : settings_(std::move(settings)) {
  // A text's spans change if any one of its tokens is a near tie, which int8's rounding breaks too often.
  const auto choose_precision = [this](hub::Model& files) {
    read_kind_and_labels(files);
    return per_token_ ? encoder::Precision::kF32 : encoder::Precision::kInt8;
  };
  encoder_.start(
      settings_.model, nullptr, limits, [this](encoder::Encoder& model, hub::Model& /*files*/) { load_head(model); },
      concat("the signal ", quote(settings_.name), " is unavailable"), choose_precision);
}

void Signal::read_kind_and_labels(hub::Model& files) {
  const encoder::ModelConfig config(files);
  labels_ = read_labels(files, config.root(), settings_.labels);
  const std::string architecture = config.root()["architectures"].at(0).string();
  per_token_ = architecture.ends_with("TokenClassification") ||
               (!architecture.ends_with("SequenceClassification") && std::ranges::any_of(labels_, has_span_prefix));
}

void Signal::load_head(encoder::Encoder& model) {
  head_ = encoder::load_task_head(model.checkpoint(), model.transformer().width, per_token_);
  if (labels_.empty()) {
    while (labels_.size() < head_.labels) labels_.push_back(concat("LABEL_", labels_.size()));
  }
  if (labels_.size() != head_.labels) {
    fail(Fault::kBadConfig, "cannot load " + settings_.model,
         concat("tensor \"classifier.weight\" has ", head_.labels, " rows, but there are ", labels_.size(), " labels"),
         "take the weights, config.json and any mapping file from the same checkpoint");
  }
}

Finding Signal::best_of(std::vector<float> logits) const {
  const auto best = static_cast<size_t>(std::ranges::max_element(logits) - logits.begin());
  return {labels_[best],
          head_.labels_exclude_each_other ? softmax(std::move(logits))[best] : 1 / (1 + std::exp(-logits[best]))};
}

// Neighbouring tokens of one type form a span, unless a B- label starts a new one. Its score is their mean.
std::vector<Finding> Signal::find_spans(std::string_view text, const encoder::Tokens& tokens,
                                        const encoder::Hidden& hidden) const {
  std::vector<Finding> spans;
  std::vector<std::vector<float>> logits = head_.logits(hidden);
  float joined = 0;
  for (size_t i = 0; i < logits.size(); ++i) {
    const encoder::Span bytes = tokens.offsets[i];
    if (bytes.end == 0) continue;
    const Finding token = best_of(std::move(logits[i]));
    const std::string type = has_span_prefix(token.label) ? token.label.substr(2) : token.label;
    if (spans.empty() || spans.back().label != type || token.label.starts_with("B-")) {
      spans.push_back({type, 0, bytes.begin});
      joined = 0;
    }
    spans.back().score += (token.score - spans.back().score) / ++joined;
    spans.back().end = bytes.end;
  }
  std::erase_if(spans, [](const Finding& span) { return span.label == "O"; });
  for (Finding& span : spans) {
    // Byte-level tokens bring the space before them along.
    while (span.start + 1 < span.end && is_space(text[span.start])) ++span.start;
    span.start = code_points(text.substr(0, span.start));
    span.end = code_points(text.substr(0, span.end));
  }
  return spans;
}

bool Signal::read(TenantId tenant, std::string_view text, std::function<void(SignalReading)> done) {
  if (encoder_.state() != EncoderState::kReady) return false;
  std::string start(text.substr(0, utf8::boundary(text, settings_.max_tokens * kMostBytesPerToken)));
  encoder::Tokens tokens = encoder_.model().tokenize(start, settings_.max_tokens);
  tokens.truncated = tokens.truncated || start.size() < text.size();
  encoder::Job job{tenant, tokens.ids};
  job.done = [this, start = std::move(start), tokens = std::move(tokens),
              done = std::move(done)](const encoder::Hidden* hidden) {
    SignalReading reading{.per_token = head_.pooling == encoder::Pooling::kNone, .truncated = tokens.truncated};
    if (reading.per_token) {
      reading.findings = find_spans(start, tokens, *hidden);
    } else {
      for (std::vector<float>& logits : head_.logits(*hidden)) reading.findings.push_back(best_of(std::move(logits)));
    }
    done(std::move(reading));
  };
  return encoder_.submit(std::move(job));
}

}  // namespace reckon::classify
