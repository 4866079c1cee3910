// The reasoning loop on made-up traffic whose true loss is known.
#include "reasoning/loop/controller.h"
#include "support.h"

namespace reckon::reasoning {
namespace {

// Questions of one kind share six words, and have four of their own.
struct Kind {
  uint32_t wording;
  double changed;
  double changed_by_chance = 0;
};

struct Totals {
  double lost = 0;  // In points.
  double saved = 0;
};

class Loop : public testing::Test {
 protected:
  Totals run(size_t requests, const std::vector<Kind>& kinds) {
    double lost = 0;
    double spent = 0;
    for (size_t i = 0; i < requests; ++i) {
      const Kind& kind = kinds[random.below(kinds.size())];
      Comparison comparison{.prompt = prompt_of(kind),
                            .changed = random.unit() < kind.changed,
                            .was_judged = kind.changed_by_chance > 0,
                            .tokens_without = 100,
                            .tokens_with = 1000};
      const Plan plan = controller->plan(comparison.prompt, terms, random);
      const bool thinks = plan.action == Plan::Action::kThink;
      controller->add_served(plan, thinks ? 1000 : 100, true);
      const double extra = (plan.compares ? (thinks ? 100 : 1000) : 0) + (plan.repeats ? 1000 : 0);
      controller->add_extra_tokens(extra);
      spent += extra + (thinks ? 1000 : 100);
      lost += !thinks && comparison.changed ? 1 : 0;
      if (plan.repeats) comparison.changed_by_chance = random.unit() < kind.changed_by_chance;
      if (plan.compares) controller->add_comparison(plan, comparison);
    }
    const auto count = static_cast<double>(requests);
    return {100 * lost / count, 1 - spent / (1000 * count)};
  }

  PromptFeatures prompt_of(const Kind& kind) {
    PromptFeatures prompt{.score = 5, .tokens = 50};
    for (uint64_t i = 0; i < 10; ++i)
      prompt.words.push_back(
          static_cast<uint32_t>(i < 6 ? Random::mix(100 * uint64_t{kind.wording} + i) : random.next()));
    return prompt;
  }

  std::unique_ptr<LossController> controller = std::make_unique<LossController>();
  LoopTerms terms;
  Random random{1};
};

TEST_F(Loop, StartsFromTheModelsDefaultAndComparesEverything) {
  for (const bool thinks : {true, false}) {
    terms.thinks_by_default = thinks;
    const Plan plan = controller->plan(prompt_of({1, 0}), terms, random);
    EXPECT_EQ(plan.action, thinks ? Plan::Action::kThink : Plan::Action::kSkip);
    EXPECT_TRUE(plan.compares);
  }
}

TEST_F(Loop, SavesOnTheEasyKindAndReportsWhatItDid) {
  const Totals totals = run(4000, {{1, 0.002}, {2, 0.4}});
  EXPECT_LE(totals.lost, 1.2);
  EXPECT_GE(totals.saved, 0.35);
  const Quality quality = controller->quality(terms);
  EXPECT_TRUE(quality.is_bound);
  EXPECT_THAT(totals.lost, AllOf(testing::Ge(quality.loss.low), testing::Le(quality.loss.high)));
  EXPECT_NEAR(quality.saved.mean, totals.saved, 0.01);
  EXPECT_TRUE(std::ranges::is_sorted(quality.curve, {}, &Quality::Option::saved));
  EXPECT_GT(quality.curve.back().saved, quality.curve.front().saved + 0.1);
}

TEST_F(Loop, CostsLittleWhereThinkingAlwaysPays) {
  const Totals totals = run(4000, {{1, 0.9}});
  EXPECT_LE(totals.lost, 1.2);
  EXPECT_GE(totals.saved, -0.05);
}

TEST_F(Loop, ANewKindOfQuestionThinksUntilItIsKnown) {
  EXPECT_GE(run(2000, {{1, 0}}).saved, 0.75);
  EXPECT_LE(run(2000, {{1, 0}, {2, 0.8}}).lost, 2);
}

TEST_F(Loop, NoticesWhenTheSameQuestionsBeginToNeedThinking) {
  run(2000, {{1, 0}});
  run(1500, {{1, 0.5}});
  EXPECT_LE(run(1000, {{1, 0.5}}).lost, 1.5);
}

TEST_F(Loop, ASuddenRunOfUnsureDraftsIsNotServed) {
  terms = {.max_loss = 0.1, .may_draft = true};
  const auto is_served = [&](float doubt, std::optional<bool> changed) {
    const Comparison comparison{
        prompt_of({1, 0}), DraftFeatures{doubt, true}, changed.value_or(false), false, {}, 10, 1000};
    Plan plan = controller->plan(comparison.prompt, terms, random);
    if (plan.action == Plan::Action::kDraft)
      controller->judge_draft(plan, comparison.prompt, *comparison.draft, terms, random);
    controller->add_served(plan, 1000, true);
    if (plan.compares && changed) controller->add_comparison(plan, comparison);
    return plan.action == Plan::Action::kSkip;
  };
  for (size_t i = 0; i < 800; ++i) is_served(i % 4 == 0 ? -0.2F : -6, i % 4 == 0);
  size_t served = 0;
  for (size_t i = 0; i < 30; ++i) served += is_served(-1.5F, std::nullopt) ? 1 : 0;
  EXPECT_LE(served, 15);
}

TEST_F(Loop, AllowsForAnswersThatDifferByChance) {
  terms.max_loss = 0.03;
  double saved = 0;
  for (size_t i = 0; i < 5; ++i) {
    controller = std::make_unique<LossController>();
    saved += run(8000, {{1, 0.3, 0.3}}).saved / 5;
    EXPECT_FALSE(controller->quality(terms).is_bound);
  }
  EXPECT_GE(saved, 0.12) << "the plain bound would allow a tenth to skip, and save about 0.06";
}

TEST_F(Loop, SavesWhereNoTwoAnswersAreAlike) { EXPECT_GE(run(6000, {{1, 1, 1}}).saved, 0.15); }

TEST_F(Loop, GradesThatShowThinkingIsNoBetterAllowMoreSaving) {
  run(1000, {{1, 0.3}});
  const double before = controller->quality(terms).curve[3].saved;
  for (size_t i = 0; i < 800; ++i) controller->add_grade(i % 2 == 0, true, i % 8 < 2);
  run(1500, {{1, 0.3}});
  EXPECT_GT(controller->quality(terms).curve[3].saved, 2 * before);
}

TEST_F(Loop, ComplaintsAloneChangeNothing) {
  run(300, {{1, 0.3}});
  for (size_t i = 0; i < 800; ++i) controller->add_grade(i % 2 == 0, true, false);
  EXPECT_TRUE(controller->quality(terms).is_bound);
}

TEST(ThinkingBudget, IsOnlyWhatFewAnswersWouldPass) {
  ThinkingLengths lengths;
  for (size_t i = 0; i < 50; ++i) lengths.add(500);
  EXPECT_EQ(lengths.budget(0.01), 0) << "too few to know";
  for (size_t i = 0; i < 950; ++i) lengths.add(i < 5 ? 30'000 : 2000);
  EXPECT_THAT(lengths.budget(0.01), AllOf(testing::Gt(2000), testing::Lt(2500)));
  EXPECT_GT(lengths.budget(0.002), 30'000);
}

}  // namespace
}  // namespace reckon::reasoning
