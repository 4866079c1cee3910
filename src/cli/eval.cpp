#include <algorithm>

#include "base/file.h"
#include "cli/commands.h"
#include "learn/evaluate.h"

namespace reckon::cli {

int eval(const EvalOptions& options) {
  config::Config config = options.config.empty() ? config::Config() : config::load(options.config);
  if (!options.profile.empty()) config.classifier.profile = options.profile;
  const policy::Models models = policy::Models::await(config, options.threads);
  if (config.classifier.use_encoder && models.classifier->encoder().state() != classify::EncoderState::kReady)
    return 1;  // The log says why.
  const learn::Evaluation evaluation{config, models, options.data,
                                     options.split == "dev" ? learn::Split::kDev : learn::Split::kTest, options.rows};
  const std::pair<std::string, learn::Table (*)(const learn::Evaluation&)> parts[] = {
      {"subject", learn::evaluate_subject}, {"pii", learn::evaluate_pii}, {"injection", learn::evaluate_injection}};
  const File output = File::append_to("-");
  bool found_any = false;
  for (const auto& [name, evaluate] : parts) {
    if (!options.only.empty() && std::ranges::count(options.only, name) == 0) continue;
    const learn::Table table = evaluate(evaluation);
    if (!table.rows.empty()) output.write(options.json ? table.json() : table.text());
    found_any = found_any || !table.rows.empty();
  }
  if (found_any) return 0;
  fail(Fault::kBadInput, "there is nothing to score in " + options.data, "it has no " + options.split + " rows",
       "name a folder with JSONL files in intent/, pii/, injection/ or everyday/");
}

}  // namespace reckon::cli
