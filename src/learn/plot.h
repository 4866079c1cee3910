#pragma once

#include "learn/tradeoff.h"

namespace reckon::learn {

// Accuracy against tokens as SVG: a curve, and some named points.
std::string plot_trade_off(std::span<const Point> curve, const std::vector<std::pair<std::string_view, Point>>& marks);

}  // namespace reckon::learn
