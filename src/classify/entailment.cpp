#include "classify/entailment.h"

#include <cmath>

#include "base/text.h"
#include "classify/labels.h"
#include "encoder/families.h"

namespace reckon::classify {
namespace {

// Reports when the second job lets go of it.
struct BothDirections {
  explicit BothDirections(Entailment::Done report) : done(std::move(report)) {}
  BothDirections(const BothDirections&) = delete;
  BothDirections& operator=(const BothDirections&) = delete;
  ~BothDirections() { done(std::min(odds[0], odds[1])); }  // An empty optional is the least.

  std::array<std::optional<float>, 2> odds;
  Entailment::Done done;
};

}  // namespace

Entailment::Entailment(std::string source, size_t threads) : source_(std::move(source)) {
  encoder_.start(source_, nullptr, {.threads = threads}, std::bind_front(&Entailment::load_head, this),
                 "the verifier is unavailable, so the cache gives no similar hits");
}

void Entailment::load_head(encoder::Encoder& model, hub::Model& files) {
  const encoder::ModelConfig config(files);
  const std::vector<std::string> labels = read_labels(files, config.root(), "");
  head_ = encoder::load_task_head(model.checkpoint(), model.transformer().width, /*per_token=*/false);
  label_ = static_cast<size_t>(
      std::ranges::find(labels, "entailment", [](const std::string& label) { return lower(label); }) - labels.begin());
  // Other families tell the two texts apart by token types, which the encoder does not have.
  if (!config.root()["model_type"].string().ends_with("roberta") || label_ >= std::min(labels.size(), head_.labels)) {
    fail(Fault::kBadConfig, "cannot use " + source_, "it is not a RoBERTa classifier with the label `entailment`",
         "name one that is, or leave cache.verifier out");
  }
}

float Entailment::log_odds(const encoder::Hidden& hidden) const {
  const std::vector<float> logits = head_.logits(hidden).front();
  float others = 0;
  for (size_t i = 0; i < logits.size(); ++i) others += i == label_ ? 0 : std::exp(logits[i] - logits[label_]);
  return -std::log(others);
}

void Entailment::both_ways(TenantId tenant, std::string_view a, std::string_view b, Instant start_by, Done done) {
  const auto both = std::make_shared<BothDirections>(std::move(done));
  if (encoder_.state() != EncoderState::kReady) return;
  const size_t most = encoder_.model().transformer().max_tokens / 2;
  const encoder::Tokenizer& tokenizer = encoder_.model().tokenizer();
  const std::array texts{tokenizer.encode_plainly(a, most), tokenizer.encode_plainly(b, most)};
  if (texts[0].truncated || texts[1].truncated) return;
  for (size_t first = 0; first < 2; ++first) {
    // RoBERTa reads a pair as <s> a </s> </s> b </s>.
    const std::vector<int32_t>& second = texts[1 - first].ids;
    encoder::Job job{tenant, texts[first].ids, start_by};
    job.ids.push_back(second.back());
    job.ids.insert(job.ids.end(), second.begin() + 1, second.end());
    job.done = [this, both, first](const encoder::Hidden* hidden) {
      if (hidden != nullptr) both->odds[first] = log_odds(*hidden);
    };
    encoder_.submit(std::move(job));
  }
}

}  // namespace reckon::classify
