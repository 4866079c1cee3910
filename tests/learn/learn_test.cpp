#include "learn/ridge.h"
#include "learn/tradeoff.h"
#include "support.h"

namespace reckon::learn {
namespace {

TEST(TradeOff, CountsTiesAsChance) {
  const datasets::Outcome gains{.off = {false, 10}, .on = {true, 110}};
  const datasets::Outcome same{.off = {true, 10}, .on = {true, 110}};
  EXPECT_DOUBLE_EQ(gain_area(trade_off({{&gains, 1}, {&same, 1}})), 0.5);
  EXPECT_DOUBLE_EQ(gain_area(trade_off({{&gains, 1}, {&same, 2}})), 0.25);
  const std::vector<Point> best = trade_off({{&gains, 2}, {&same, 1}});
  EXPECT_DOUBLE_EQ(gain_area(best), 0.75);
  EXPECT_DOUBLE_EQ(first_within_a_point(best).tokens, 60);
  EXPECT_DOUBLE_EQ(at_price(best, 1.5).share, 0.5);
}

TEST(Ridge, RecoversALinearRule) {
  std::vector<classify::ReasoningFeatures> cues;
  std::vector<Sample> samples;
  cues.reserve(40);
  for (uint32_t i = 0; i < 40; ++i) {
    cues.push_back({{{i % 2, 1}}, {static_cast<float>(i % 5)}});
    samples.push_back({&cues.back(), static_cast<float>(3 + 2 * (i % 5) + i % 2)});
  }
  const classify::LinearHead head = fit_ridge(samples, {1e-6, 1e-6});
  for (const Sample& sample : samples) EXPECT_NEAR(head.apply(*sample.cues), sample.target, 1e-2);
}

}  // namespace
}  // namespace reckon::learn
