#include "learn/tradeoff.h"

#include <algorithm>
#include <cmath>

namespace reckon::learn {

double tokens_of(const datasets::Outcome& outcome, bool thinks) {
  return thinks ? outcome.on.tokens.value_or(kUnknownThinkingTokens) : outcome.off.tokens.value_or(0);
}

std::vector<Point> trade_off(std::vector<Scored> rows) {
  std::ranges::sort(rows, std::greater(), &Scored::score);
  const auto count = static_cast<double>(rows.size());
  Point point{INFINITY, 0, 0, 0};
  for (const Scored& row : rows) {
    point.accuracy += static_cast<double>(row.outcome->off.correct) / count;
    point.tokens += tokens_of(*row.outcome, false) / count;
  }
  std::vector<Point> curve{point};
  for (const auto& [outcome, score] : rows) {
    point = {score, point.share + 1 / count, point.accuracy + outcome->gain() / count,
             point.tokens + (tokens_of(*outcome, true) - tokens_of(*outcome, false)) / count};
    if (curve.back().price == score) curve.pop_back();
    curve.push_back(point);
  }
  return curve;
}

Point at_price(std::span<const Point> curve, double price) {
  return *(std::ranges::partition_point(curve, [&](const Point& point) { return point.price >= price; }) - 1);
}

double gain_area(std::span<const Point> curve) {
  const double whole = curve.back().accuracy - curve[0].accuracy;
  double area = 0;
  for (size_t i = 1; i < curve.size(); ++i) {
    area +=
        (curve[i].share - curve[i - 1].share) * ((curve[i].accuracy + curve[i - 1].accuracy) / 2 - curve[0].accuracy);
  }
  return whole > 1e-9 ? area / whole : NAN;
}

Point first_within_a_point(std::span<const Point> curve) {
  return *std::ranges::find_if(curve,
                               [&](const Point& point) { return point.accuracy >= curve.back().accuracy - 0.01; });
}

}  // namespace reckon::learn
