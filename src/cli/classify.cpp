#include <latch>

#include "base/parallel.h"
#include "classify/classifier.h"
#include "cli/commands.h"
#include "cli/rows.h"
#include "json/writer.h"
#include "policy/reasoning.h"

namespace reckon::cli {
namespace {

std::string describe(const config::Reasoning& settings, const classify::SubjectModel& model,
                     const classify::Reading& reading) {
  const classify::Subject& subject = reading.subject;
  const ReadBy by_screen = reading.unsure ? ReadBy::kEncoderUnavailable : ReadBy::kScreen;
  json::Writer line;
  line.begin_object().field("category", subject.name).field("confidence", subject.confidence);
  line.field("read_by", name_of(reading.by_encoder ? ReadBy::kEncoder : by_screen)).key("reasoning").begin_object();
  line.field("mode", policy::choose_by_subject(settings, subject).thinks == true ? "on" : "off");
  return line.field("score", policy::reasoning_score(settings, model, subject)).end_object().end_object().take();
}

}  // namespace

int classify(const ClassifyOptions& options) {
  if (!options.text && options.jsonl.empty()) {
    fail(Fault::kBadInput, "there is nothing to classify", "", "pass a text in quotes, or --jsonl FILE");
  }
  config::Config config = options.config.empty() ? config::Config() : config::load(options.config);
  const std::vector<std::string> all_texts = options.text ? std::vector{*options.text} : read_texts(options.jsonl);
  classify::Classifier classifier(
      config.classifier,
      {.threads = options.threads > 0 ? options.threads : available_cores(), .waiting_per_tenant = all_texts.size()});
  policy::check_categories(config.reasoning, classifier.model());
  classifier.await_encoder();

  print_answers(all_texts, [&](std::span<const std::string> texts, std::span<std::string> lines) {
    std::latch pending(std::ssize(texts));
    for (size_t i = 0; i < texts.size(); ++i) {
      const std::string text = classify::excerpt(texts[i]);
      const classify::Reading screened = classifier.screen(TenantId::kAnonymous, text);
      const auto finish = [&, i, screened](const std::optional<classify::Reading>& refined) {
        lines[i] = describe(config.reasoning, classifier.model(), refined.value_or(screened));
        pending.count_down();
      };
      if (!screened.unsure || !classifier.refine(TenantId::kAnonymous, text, Instant::max(), finish))
        finish(std::nullopt);
    }
    pending.wait();
  });
  return 0;
}

}  // namespace reckon::cli
