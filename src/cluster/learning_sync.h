// Shares what the reasoning decision learns through Valkey: each comparison, and the cost factors.
#pragma once

#include "reasoning/memory.h"
#include "store/valkey.h"

namespace reckon::cluster {

class LearningSync {
 public:
  // `prefix` begins the keys in Valkey, and `id` names this router.
  LearningSync(reasoning::Memory& memory, const store::OperatorOverrides& overrides, std::string prefix,
               std::string id);
  LearningSync(const LearningSync&) = delete;
  LearningSync& operator=(const LearningSync&) = delete;
  ~LearningSync();

  // Throws a Failure if Valkey cannot be used.
  void sync(store::Valkey& valkey, const config::Config& config);

 private:
  void sync_comparisons(store::Valkey& valkey, const config::Config& config);
  void take_comparison(std::string_view text, const config::Config& config);
  void sync_costs(store::Valkey& valkey, const config::Config& config);

  reasoning::Memory& memory_;
  const store::OperatorOverrides& overrides_;
  std::string prefix_;
  std::string id_;
  std::string read_up_to_ = "0";
  Instant next_costs_;
};

}  // namespace reckon::cluster
