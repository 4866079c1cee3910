// What training/finetune.py makes: low-rank changes to an encoder, the guards' heads on it, and the injection screen.
#pragma once

#include "classify/injection_screen.h"
#include "classify/pii_screen.h"
#include "classify/window.h"
#include "store/safetensors.h"

namespace reckon::classify {

constexpr std::string_view kAdapterFile = "/adapter.safetensors";

class Adapter {
 public:
  explicit Adapter(const std::string& folder);  // Throws a Failure.
  static bool is_in(const std::string& folder);

  [[nodiscard]] const store::TensorFile& file() const { return file_; }
  [[nodiscard]] std::string encoder() const { return file_.metadata("encoder"); }
  [[nodiscard]] const std::vector<std::string>& pii_labels() const { return labels_; }  // The first is "none".
  [[nodiscard]] const InjectionScreen& screen() const { return screen_; }
  [[nodiscard]] const PiiScreen* pii_screen() const { return pii_screen_ ? &*pii_screen_ : nullptr; }
  [[nodiscard]] size_t width() const { return injection_weights_.size(); }

  // Fills in the reading's tokens and its injection score.
  void read(const encoder::Hidden& hidden, WindowReading& reading) const;

 private:
  store::TensorFile file_;
  std::vector<std::string> labels_;
  std::vector<float> pii_weights_;
  std::vector<float> pii_bias_;
  std::vector<float> injection_weights_;
  std::vector<float> injection_bias_;
  InjectionScreen screen_;
  // Version 1 has none of these.
  std::vector<float> planted_weights_;
  std::vector<float> planted_bias_;
  std::optional<PiiScreen> pii_screen_;
};

}  // namespace reckon::classify
