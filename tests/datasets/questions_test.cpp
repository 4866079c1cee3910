#include "datasets/questions.h"

#include "support.h"

namespace reckon::datasets {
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
  for (const auto& [reply, answer, expected] : cases) EXPECT_EQ(is_correct(reply, answer), expected) << reply;
}

}  // namespace

}  // namespace reckon::datasets
