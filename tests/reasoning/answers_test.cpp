// Comparing two answers, reading a judge's verdict, and noticing thinking that repeats itself.
#include "reasoning/answers.h"

#include "reasoning/judge.h"
#include "reasoning/loop/features.h"
#include "reasoning/repetition.h"
#include "support.h"

namespace reckon::reasoning {
namespace {

using enum Agreement;

TEST(Answers, AreComparedByValueWhereTheyHaveOne) {
  const std::tuple<const char*, const char*, Agreement> cases[] = {
      {"B", "So the answer is (B) Paris.", kSame},
      {"Answer: **B**", "Answer: C", kDifferent},
      {"The answer is A.\nNo, wait. The answer is D.", "D", kSame},
      {"1,200", R"(It is \boxed{1200.0})", kSame},
      {"Answer: 1/4", "0.25", kSame},
      {"-3", "3", kDifferent},
      {"12.5", "125", kDifferent},
      {R"({"a": 1, "b": [1, 2]})", "```json\n{\"b\":[1,2.0],\"a\":1}\n```", kSame},
      {"[1, 2]", "[2, 1]", kDifferent},
      {R"({"a": 1})", "a is 1", kDifferent},
      {"<think>Perhaps C.</think>\nB", "B", kSame},
      {"Paris.", "paris", kSame},
      {"A cat sat there.", "A dog sat there.", kNeedsJudge},
      {"I think so.", "I doubt it.", kNeedsJudge},
      {"The answer is as follows:\nUse a lock.", "The answer is as follows:\nUse a queue.", kNeedsJudge},
      {"", "B", kDifferent}};
  for (const auto& [one, other, expected] : cases) {
    EXPECT_EQ(compare_answers({.text = one}, {.text = other}), expected) << one << " | " << other;
    EXPECT_EQ(compare_answers({.text = other}, {.text = one}), expected) << other << " | " << one;
  }
}

TEST(Answers, ToolCallsAreComparedInAnyOrderWhateverIsSaidBesideThem) {
  const api::ReplyContent calls{.text = "Let me look.", .tool_calls = {{"read", R"({"a":1,"b":2})"}, {"list", ""}}};
  EXPECT_EQ(compare_answers(calls, {.tool_calls = {{"list", "{}"}, {"read", R"({"b": 2, "a": 1})"}}}), kSame);
  EXPECT_EQ(compare_answers(calls, {.tool_calls = {{"list", "{}"}, {"read", R"({"a":1,"b":3})"}}}), kDifferent);
  EXPECT_EQ(compare_answers(calls, {.text = "Let me look."}), kDifferent);
}

TEST(Answers, AReplyThatWasCutOffHasOneOnlyIfItSaidSo) {
  EXPECT_TRUE(has_answer({.text = "Answer: 4. To check th", .was_cut_off = true}));
  EXPECT_FALSE(has_answer({.text = "First we add", .was_cut_off = true}));
  EXPECT_FALSE(has_answer({.text = "<think>The answer is 4"}));
}

TEST(Judge, AnythingButAClearVerdictIsNone) {
  EXPECT_EQ(read_verdict({.text = "**Same**."}), true);
  EXPECT_EQ(read_verdict({.text = "<think>same?</think>DIFFERENT\nbecause"}), false);
  EXPECT_EQ(read_verdict({.text = "Result 1: Verdict: SAME\nResult 2: 7\n**Verdict:** DIFFERENT"}), false);
  EXPECT_EQ(read_verdict({.text = "Result 1: 8\nResult 2: 8\nVerdict: SAME"}), true);
  EXPECT_EQ(read_verdict({.text = "Result 1: Verdict: SAME\nResult 2: a lo", .was_cut_off = true}), std::nullopt);
  for (const char* text :
       {"Result 1: same\nResult 2: same", "UNSURE", "", "Not the same", "Same result, but different advice", "Samey"})
    EXPECT_EQ(read_verdict({.text = text}), std::nullopt) << text;
}

TEST(Drafts, DoubtIsReadAtTheAnswersOwnToken) {
  const DraftFeatures features = DraftFeatures::of(
      {.text = "Well, maybe. Answer: B", .tokens = {{"Well, maybe.", 0.9}, {" Answer:", 0.5}, {" B", 0.001}}});
  EXPECT_TRUE(features.has_short_answer);
  EXPECT_NEAR(features.doubt.value_or(0), -3, 0.01);
  EXPECT_EQ(features.hedges, 1);
  EXPECT_FALSE(DraftFeatures::of({.text = "B"}).doubt);
}

bool repeats(const std::string& text, Random& random) {
  RepetitionDetector detector;
  for (size_t at = 0; at < text.size();) {
    const size_t size = 1 + random.below(9);
    detector.add(std::string_view(text).substr(at, size));
    at += size;
  }
  return detector.is_repeating();
}

TEST(Repetition, IsFoundHoweverTheTextIsCutButNotInOneRevision) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const auto words = [&](size_t count) {
      std::string text;
      while (count-- > 0) append(text, "w", random.below(50), " ");
      return text;
    };
    const std::string draft = words(400);
    EXPECT_FALSE(repeats(words(5000), random));
    EXPECT_FALSE(repeats(draft + draft, random));
    const std::string cycle = words(1 + random.below(80));
    std::string looping = draft;
    while (looping.size() < draft.size() + 2400) looping += cycle;
    EXPECT_TRUE(repeats(looping, random)) << seed;
    EXPECT_FALSE(repeats(looping + words(200), random)) << "it has come out of the loop";
  }
}

}  // namespace
}  // namespace reckon::reasoning
