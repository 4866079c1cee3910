// A weight for each hashed word and pair of words, summed over a sliding stretch. training/screen.py fits it.
#pragma once

#include <string_view>
#include <vector>

namespace reckon::classify {

struct InjectionScreen {
  static constexpr size_t kWeights = size_t{1} << 16;

  std::vector<float> weights;
  float bias = 0;

  [[nodiscard]] float score(std::string_view text) const;  // The worst stretch's log-odds.
};

}  // namespace reckon::classify
