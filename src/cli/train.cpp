#include <cstdio>
#include <filesystem>

#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/commands.h"
#include "learn/train.h"

namespace reckon::cli {

int train(const TrainOptions& options) {
  std::vector<learn::Example> examples = learn::read_corpus(options.data);
  std::error_code problem;  // Found now, and not after minutes of work.
  std::filesystem::create_directories(options.out, problem);
  if (problem)
    fail(Fault::kSystem, "cannot create " + options.out, problem.message(), "choose another folder with --out");

  hub::Model files(options.encoder);
  const encoder::Encoder encoder(files, encoder::Precision::kInt8);
  learn::Trained trained =
      learn::train_subject(std::move(examples), encoder, options.threads > 0 ? options.threads : available_cores());
  trained.model.encoder = files.is_folder() ? std::filesystem::absolute(options.encoder).string() : options.encoder;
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
