// How accuracy trades against tokens when questions think in the order of a score.
#pragma once

#include <span>

#include "datasets/outcomes.h"

namespace reckon::learn {

constexpr double kUnknownThinkingTokens = 1000;

struct Scored {
  const datasets::Outcome* outcome;
  double score;
};

// What comes of thinking wherever the score is at least the price.
struct Point {
  double price;
  double share;
  double accuracy;
  double tokens;  // Per question.
};

double tokens_of(const datasets::Outcome& outcome, bool thinks);

// From never to always, with a point for each distinct score.
std::vector<Point> trade_off(std::vector<Scored> rows);
Point at_price(std::span<const Point> curve, double price);
// The share of thinking's whole gain that is kept, averaged over every number of thinking questions. Chance is 0.5.
double gain_area(std::span<const Point> curve);
// The first point within one point of accuracy of always thinking.
Point first_within_a_point(std::span<const Point> curve);

}  // namespace reckon::learn
