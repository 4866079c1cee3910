#include <algorithm>

#include "base/file.h"
#include "base/log.h"
#include "cli/collect_options.h"
#include "cli/commands.h"
#include "learn/online_replay.h"
#include "learn/replay.h"

namespace reckon::cli {

int eval(const EvalOptions& options) {
  config::Config config = options.config.empty() ? config::Config() : config::load(options.config);
  if (!options.profile.empty()) config.classifier.profile = options.profile;
  if (options.max_loss) config.reasoning.max_loss = options.max_loss;
  config.reasoning.drafts = config.reasoning.drafts || options.drafts;
  const analysis::Models models = analysis::Models::await(config, options.threads);
  if (config.classifier.use_encoder && models.classifier->encoder().state() != classify::EncoderState::kReady)
    return 1;  // The log says why.
  const learn::Evaluation evaluation{config, models, options.data,
                                     options.split == "dev" ? datasets::Split::kDev : datasets::Split::kTest,
                                     options.rows};
  const auto wants = [&](std::string_view part) {
    return options.only.empty() || std::ranges::count(options.only, part) > 0;
  };
  bool found_any = false;
  const auto print = [&](const learn::Table& table) {
    if (!table.rows.empty()) File::append_to("-").write(options.json ? table.json() : table.text());
    found_any = found_any || !table.rows.empty();
  };
  if (options.online) {
    print(learn::replay_online(evaluation, options.seeds));
    if (found_any) return 0;
    fail(Fault::kBadInput, "there are no pairs of answers in " + options.data, "",
         "name a file of outcomes or of drafts, or a folder of such files");
  }
  if (wants("subject")) print(learn::evaluate_subject(evaluation));
  if (wants("pii")) print(learn::evaluate_pii(evaluation));
  if (wants("injection")) print(learn::evaluate_injection(evaluation));
  if (wants("everyday")) print(learn::evaluate_everyday(evaluation));
  const bool is_live = !options.examine.endpoint.empty();
  if (is_live || (wants("reasoning") && datasets::holds_outcomes(options.data))) {
    const std::vector<datasets::Outcome> outcomes =
        is_live ? examine(config, options.examine, options.data, options.outcomes)
                : datasets::read_outcomes(options.data);
    const learn::Replay replay(evaluation, outcomes, is_live);
    print(replay.by_source());
    print(replay.by_subject());
    if (!options.plot.empty()) replace_file(options.plot, {replay.plot()});
  }
  if (found_any) return 0;
  fail(Fault::kBadInput, "there is nothing to score in " + options.data, "it has no " + options.split + " rows",
       "name a file of outcomes, questions with --endpoint, or a folder with intent/, pii/, injection/, everyday/ or "
       "outcomes/");
}

}  // namespace reckon::cli
