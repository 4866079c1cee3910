#include <cstdio>
#include <filesystem>

#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "classify/adapter.h"
#include "cli/commands.h"
#include "learn/train.h"

namespace reckon::cli {

int train(const TrainOptions& options) {
  std::vector<learn::Example> examples = learn::read_corpus(options.data);
  std::error_code problem;  // Found now, and not after minutes of work.
  std::filesystem::create_directories(options.out, problem);
  if (problem)
    fail(Fault::kSystem, "cannot create " + options.out, problem.message(), "choose another folder with --out");

  // The head depends on the adapter, so the folder gets its own copy, which no upgrade changes.
  if (options.encoder.empty() && !classify::Adapter::is_in(options.out)) {
    const std::string shipped = concat(classify::shipped_models_folder(options.profile), classify::kAdapterFile);
    replace_file(concat(options.out, classify::kAdapterFile), {MappedFile(shipped).bytes()});
  }
  std::optional<classify::Adapter> adapter;
  if (classify::Adapter::is_in(options.out)) adapter.emplace(options.out);
  const std::string source = options.encoder.empty() ? adapter->encoder() : options.encoder;
  hub::Model files(source);
  const encoder::Encoder encoder(files, encoder::Precision::kInt8, adapter ? &adapter->file() : nullptr);
  learn::Trained trained = learn::train_subject(
      std::move(examples), encoder, options.threads > 0 ? options.threads : available_cores(), options.most_encoded);
  trained.model.encoder = files.is_folder() ? std::filesystem::absolute(source).string() : source;
  trained.model.save(options.out);

  std::printf("%-5s  %-28s  %6s  %7s  %8s  %10s\n", "split", "source", "rows", "screen", "cascade", "to encoder");
  for (const auto& [key, tally] : trained.scores) {
    const auto percent = [rows = tally.rows](size_t count) {
      return 100.0 * static_cast<double>(count) / static_cast<double>(rows);
    };
    std::printf("%-5s  %-28s  %6zu  %6.1f%%  %7.1f%%  %9.1f%%\n", key.first == learn::Split::kDev ? "dev" : "test",
                key.second.c_str(), tally.rows, percent(tally.right_by_screen), percent(tally.right_by_cascade),
                percent(tally.sent_to_encoder));
  }
  log::info(concat("wrote the subject model to ", options.out, "; set classifier.models to that folder to use it"));
  return 0;
}

}  // namespace reckon::cli
