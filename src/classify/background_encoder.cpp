#include "classify/background_encoder.h"

#include "base/log.h"
#include "base/text.h"

namespace reckon::classify {

void BackgroundEncoder::start(const std::string& source, const store::TensorFile* adapter, encoder::PoolLimits limits,
                              Prepare prepare, std::string consequence, ChoosePrecision choose_precision) {
  state_ = EncoderState::kLoading;
  loader_ = std::jthread([=, this, prepare = std::move(prepare), consequence = std::move(consequence),
                          choose_precision = std::move(choose_precision)](const std::stop_token& stop) {
    try {
      hub::Model files(source, hub::Settings::from_environment(), stop);
      const encoder::Precision precision = choose_precision ? choose_precision(files) : encoder::Precision::kInt8;
      encoder_ = std::make_unique<encoder::Encoder>(files, precision, adapter);
      prepare(*encoder_, files);
      pool_ = std::make_unique<encoder::Pool>(encoder_->transformer(), limits);
      state_ = EncoderState::kReady;
    } catch (const std::exception& failure) {
      if (!stop.stop_requested()) log::warn(concat(consequence, ": ", failure.what()));
      encoder_.reset();
      state_ = EncoderState::kUnavailable;
    }
    state_.notify_all();
  });
}

void BackgroundEncoder::stop() {
  loader_ = {};
  if (pool_) pool_->stop();
}

}  // namespace reckon::classify
