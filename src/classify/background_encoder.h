// An encoder that loads without holding up the start, and its threads.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "encoder/encoder.h"
#include "encoder/pool.h"

namespace reckon::classify {

enum class EncoderState : uint8_t { kLoading, kReady, kUnavailable };

class BackgroundEncoder {
 public:
  // Runs on the loading thread once the encoder is there. A Failure from it makes the encoder unavailable.
  using Prepare = std::function<void(encoder::Encoder&, hub::Model&)>;
  // Runs on that thread before the weights are read. Without one, the encoder is in int8.
  using ChoosePrecision = std::function<encoder::Precision(hub::Model&)>;

  // `consequence` starts the warning if it cannot be loaded.
  void start(const std::string& source, const store::TensorFile* adapter, encoder::PoolLimits limits, Prepare prepare,
             std::string consequence, ChoosePrecision choose_precision = {});

  [[nodiscard]] EncoderState state() const { return state_; }
  void await() const { state_.wait(EncoderState::kLoading); }

  void stop();  // Ends the loading, and finishes the jobs that were accepted.

  // Only once it is ready.
  [[nodiscard]] const encoder::Encoder& model() const { return *encoder_; }
  bool submit(encoder::Job job) { return pool_->submit(std::move(job)); }

 private:
  std::atomic<EncoderState> state_ = EncoderState::kUnavailable;
  std::unique_ptr<encoder::Encoder> encoder_;
  std::unique_ptr<encoder::Pool> pool_;
  std::jthread loader_;
};

}  // namespace reckon::classify
