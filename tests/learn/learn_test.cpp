#include "datasets/questions.h"
#include "json/csv.h"
#include "learn/ridge.h"
#include "learn/tradeoff.h"
#include "support.h"

namespace reckon::learn {
namespace {

TEST(Grading, FindsTheFinalAnswer) {
  const std::tuple<const char*, const char*, bool> cases[] = {{"A is wrong, so the answer is (C).", "C", true},
                                                              {"Answer: B, since A fails", "A", false},
                                                              {"<think>Answer: 4</think>Answer: 5", "4", false},
                                                              {"<think>Answer: 4", "4", false},
                                                              {"So 2 + 2... \\boxed{1,200}", "1200", true},
                                                              {"**Answer:** $0.50.", "1/2", true},
                                                              {"First 3, then 12 in all.", "12", true},
                                                              {"Answer: 120", "12", false},
                                                              {"Answer: 2.5", "2,5", true},
                                                              {"Answer: the Nile.", "Nile", true},
                                                              {"Answer: Nilesat", "The Nile", false},
                                                              {"", "A", false}};
  for (const auto& [reply, answer, expected] : cases) EXPECT_EQ(datasets::is_correct(reply, answer), expected) << reply;
}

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

TEST(Csv, ReadsWhatSpreadsheetsSave) {
  const auto rows = [](std::string_view text) {
    std::string all;
    json::for_each_csv_row("f.csv", text, [&](const std::string& row, size_t line) { append(all, line, row); });
    return all;
  };
  EXPECT_EQ(rows("My, title\n\n Question ;Answer;\n\"a;\"\"b\"\"\nc\";1,5\n;;\nd\n"),
            R"(4{"question":"a;\"b\"\nc","answer":"1,5"}7{"answer":null,"question":"d"})");
  EXPECT_THAT(failure_of([&] { rows("text\n\"a\nb"); }), testing::HasSubstr("line 2"));
  EXPECT_THAT(failure_of([&] { rows("text,answer\na,b,c"); }), testing::HasSubstr("3 cells"));
}

}  // namespace
}  // namespace reckon::learn
