#include "cli/commands.h"
#include "cli/rows.h"

#include "analysis/analysis.h"

namespace reckon::cli {

int classify(const ClassifyOptions& options) {
  if (!options.text && options.jsonl.empty()) {
    fail(Fault::kBadInput, "there is nothing to classify", "", "pass a text in quotes, or --jsonl FILE");
  }
  const config::Config config = options.config.empty() ? config::Config() : config::load(options.config);
  const std::vector<std::string> all_texts = options.text ? std::vector{*options.text} : read_texts(options.jsonl);
  const analysis::Models models = analysis::Models::await(config, options.threads);
  const Instant start = Clock::now();
  print_answers(all_texts, [&](std::span<const std::string> texts, std::span<std::string> lines) {
    const std::vector<analysis::Analysis> analyses =
        analysis::analyse(models, config, texts, {.guards = !options.no_guards});
    for (size_t i = 0; i < texts.size(); ++i) {
      json::Writer line;
      analysis::write_findings(line.begin_object(), config, texts[i], analyses[i]);
      lines[i] = line.end_object().take();
    }
  });
  if (options.timing) print_timing(Clock::now() - start);
  return 0;
}

}  // namespace reckon::cli
