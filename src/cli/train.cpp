// `train` and `calibrate`, which both leave a folder of models.
#include "learn/train.h"

#include <filesystem>

#include "base/log.h"
#include "base/parallel.h"
#include "classify/adapter.h"
#include "cli/collect_options.h"
#include "learn/train_reasoning.h"

namespace reckon::cli {
namespace {

using classify::Adapter;
using classify::ReasoningModel;
using classify::SubjectModel;

constexpr size_t kEncodedPerDataSet = 800;

// The heads depend on each other and on the adapter, so the folder gets its own copies, which no upgrade changes.
class Folder {
 public:
  explicit Folder(const TrainOptions& options)
      : options_(options), shipped_(classify::shipped_models_folder(options.profile)) {
    std::error_code problem;  // Found now, and not after minutes of work.
    std::filesystem::create_directories(options.out, problem);
    if (problem)
      fail(Fault::kSystem, "cannot create " + options.out, problem.message(), "choose another folder with --out");
  }

  [[nodiscard]] bool has(std::string_view name) const {
    return std::filesystem::exists(concat(options_.out, "/", name, ".safetensors"));
  }
  [[nodiscard]] std::string holder_of(std::string_view name) const { return has(name) ? options_.out : shipped_; }
  [[nodiscard]] const std::string& shipped() const { return shipped_; }

  void copy_if_missing(std::string_view name) const {
    if (!has(name))
      replace_file(concat(options_.out, "/", name, ".safetensors"),
                   {MappedFile(concat(shipped_, "/", name, ".safetensors")).bytes()});
  }

 private:
  const TrainOptions& options_;
  std::string shipped_;
};

struct Loaded {
  Loaded(const std::string& folder, const std::string& source) {
    if (Adapter::is_in(folder)) adapter.emplace(folder);
    hub::Model files(source.empty() ? adapter->encoder() : source);
    name = files.is_folder() ? std::filesystem::absolute(files.source()).string() : files.source();
    encoder.emplace(files, encoder::Precision::kInt8, adapter ? &adapter->file() : nullptr);
  }

  std::optional<Adapter> adapter;
  std::optional<encoder::Encoder> encoder;
  std::string name;
};

size_t threads_of(const TrainOptions& options) { return options.threads > 0 ? options.threads : available_cores(); }

void print(const TrainOptions& options, const learn::Table& table) {
  if (!table.rows.empty()) File::append_to("-").write(options.json ? table.json() : table.text());
}

int adapt(const TrainOptions& options, const Folder& folder, const std::vector<datasets::Outcome>& outcomes) {
  const SubjectModel subjects = SubjectModel::load(folder.holder_of("subject"));
  const Loaded loaded(folder.holder_of("subject"), subjects.encoder);
  const ReasoningModel current = ReasoningModel::load(folder.holder_of("reasoning"));
  const ReasoningModel usual = ReasoningModel::load(folder.shipped());
  const ReasoningModel& base =
      usual.encoder_fingerprint == current.encoder_fingerprint && usual.subjects == current.subjects ? usual : current;
  const SubjectModel screen = base.subjects == subjects.labels
                                  ? subjects
                                  : SubjectModel::load(classify::shipped_models_folder(TrainOptions().profile));
  const learn::Adapted adapted =
      learn::adapt_reasoning({screen, *loaded.encoder, threads_of(options)}, outcomes, base, current);
  print(options, adapted.report);
  if (adapted.is_worse && !options.force) {
    fail(Fault::kBadInput, "the current predictor is better than the new one, and stays", "its gain error is lower",
         "give more questions, or pass --force");
  }
  if (!folder.has("subject")) folder.copy_if_missing("adapter");
  folder.copy_if_missing("subject");
  adapted.model.save(options.out);
  log::info(concat("wrote the predictor to ", options.out, "; set classifier.models to that folder to use it"));
  return 0;
}

}  // namespace

int train(const TrainOptions& options) {
  const bool has_subjects = std::filesystem::is_directory(options.data + "/intent");
  const bool has_outcomes = datasets::holds_outcomes(options.data);
  if (has_outcomes && !has_subjects) return adapt(options, Folder(options), datasets::read_outcomes(options.data));
  std::vector<datasets::Example> examples = datasets::read_corpus(options.data);
  const Folder folder(options);
  if (options.encoder.empty()) folder.copy_if_missing("adapter");
  const Loaded loaded(options.out, options.encoder);
  if (options.only != "reasoning") {
    learn::Trained trained =
        learn::train_subject(std::move(examples), *loaded.encoder, threads_of(options), options.most_encoded);
    trained.model.encoder = loaded.name;
    trained.model.save(options.out);
    learn::Table table{"Subject", {"split", "source", "rows", "screen", "cascade", "to encoder"}};
    for (const auto& [key, tally] : trained.scores) {
      table.rows.push_back({key.first == datasets::Split::kDev ? "dev" : "test", key.second, tally.rows,
                            learn::ratio(tally.right_by_screen, tally.rows),
                            learn::ratio(tally.right_by_cascade, tally.rows),
                            learn::ratio(tally.sent_to_encoder, tally.rows)});
    }
    print(options, table);
  }
  if (has_outcomes && options.only != "subject") {
    const SubjectModel subjects = SubjectModel::load(options.out);
    const learn::TrainedReasoning trained = learn::train_reasoning(
        {subjects, *loaded.encoder, threads_of(options)}, datasets::read_outcomes(options.data),
        datasets::read_everyday(options.data),
        options.most_encoded > 0 ? options.most_encoded / 20 + 1 : kEncodedPerDataSet, options.leave_out);
    trained.model.save(options.out);
    print(options, trained.report);
  }
  log::info(concat("wrote the models to ", options.out, "; set classifier.models to that folder to use them"));
  return 0;
}

int calibrate(const CalibrateOptions& options) {
  const config::Config config = options.config.empty() ? config::Config() : config::load(options.config);
  const Folder folder(options.train);
  return adapt(options.train, folder,
               examine(config, options.examine, options.train.data, options.train.out + "/outcomes.jsonl"));
}

}  // namespace reckon::cli
