// Says which words could be personal data, by their spelling, shape and neighbours. training/screen.py fits it.
#pragma once

#include <vector>

#include "classify/normalize.h"

namespace reckon::classify {

struct PiiScreen {
  static constexpr size_t kWeights = size_t{1} << 17;

  std::vector<float> weights;

  // The words whose log-odds reach `least`, and those in other scripts, of which it knows little. They are in order.
  [[nodiscard]] std::vector<Span> suspects(std::string_view text, float least) const;
};

}  // namespace reckon::classify
