// Sentence embeddings, for the response cache and for tool selection. Safe to use from many threads.
//
// The classifiers' encoder will not do, since its adapter moves the embeddings towards what those classify.
#pragma once

#include "base/lru.h"
#include "classify/background_encoder.h"

namespace reckon::classify {

struct Embedding {
  std::vector<float> values;  // At unit length. Empty if the text could not be read.
  bool is_whole = false;      // The encoder read all of the text, and not just its start.
};

class Embedder {
 public:
  static constexpr size_t kMostTexts = 4096;  // In one call. A tenant may have twice as many waiting.

  struct Terms {
    SaltedTenant owner;
    Instant start_by;
    bool is_remembered = false;  // For texts that will come again.
  };
  using Done = std::function<void(std::vector<Embedding>)>;

  Embedder(std::string source, size_t threads);  // Starts to load in the background.

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] const BackgroundEncoder& encoder() const { return encoder_; }

  // `done` is called once, on any thread. The texts are not needed after the call.
  void embed(const Terms& terms, std::span<const std::string> texts, Done done);
  void forget(TenantId tenant) { remembered_.forget(tenant); }

 private:
  static constexpr size_t kRememberedTexts = 32'768;

  std::string source_;
  TenantLru<Embedding> remembered_{kRememberedTexts};
  BackgroundEncoder encoder_;  // Last, so that its threads end first.
};

}  // namespace reckon::classify
