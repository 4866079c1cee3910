// All that Reckon reads in one text, with no deadline or budget: for `reckon classify`, `eval` and the classify API.
#pragma once

#include "api/message_texts.h"
#include "classify/embedder.h"
#include "classify/entailment.h"
#include "classify/scan.h"
#include "classify/signal.h"
#include "config/config.h"
#include "json/writer.h"

namespace reckon::analysis {

// The trained parts that a configuration needs.
struct Models {
  // What `before` has loaded is kept, and what it could not load is tried again. Throws a Failure.
  static Models load(const config::Config& config, encoder::PoolLimits limits, const Models& before = {});
  // Loads them for a command, and waits. Throws a Failure if a signal is unavailable.
  static Models await(const config::Config& config, size_t threads);

  // Starts to load the two that the cache and tool selection use, unless `before` has them.
  void load_for_retrieval(const config::Config& config, const Models& before);

  std::shared_ptr<classify::Classifier> classifier;  // Null when nothing is classified.
  std::shared_ptr<classify::ScanContext> scans;
  std::vector<std::shared_ptr<classify::Signal>> signals;
  std::shared_ptr<classify::Embedder> embedder;  // These two are null unless they are needed.
  std::shared_ptr<classify::Entailment> verifier;
  config::Classifier classifier_settings;
  config::PiiPatterns patterns;
};

struct Analysis {
  classify::Reading reading;
  classify::Findings findings;  // Only the spans that pass their thresholds.
  bool is_attempt = false;
  std::vector<classify::SignalReading> signals;
};

struct Wanted {
  bool subject = true;
  bool guards = true;
  api::Origin origin = api::Origin::kPerson;
};

// `done` is called once, on any thread. The texts are not needed after the call.
void analyse(const Models& models, const config::Config& config, std::span<const std::string> texts, Wanted wanted,
             std::function<void(std::vector<Analysis>)> done);
std::vector<Analysis> analyse(const Models& models, const config::Config& config, std::span<const std::string> texts,
                              Wanted wanted = {});

// The members of `reckon classify`'s line.
void write_findings(json::Writer& line, const config::Config& config, std::string_view text, const Analysis& analysis);

// The spans' offsets in code points.
std::vector<classify::PiiSpan> in_code_points(std::string_view text, std::vector<classify::PiiSpan> spans);

}  // namespace reckon::analysis
