#include "classify/reasoning_model.h"

#include <cmath>

#include "store/safetensors.h"
#include "support.h"

namespace reckon::classify {
namespace {

using testing::FloatNear;
using testing::Pointwise;

float damped(float count) { return std::log1p(count) / 3; }

// A change here changes what every stored predictor means, and so needs a new format version.
TEST(ReasoningFeatures, CountTheQuestionAndItsOptionsApart) {
  const std::string question = "If 12 cats, in 1999, ate MORE than $3 + x_y, how many cats did not?";
  const std::vector<float> subjects{0.25F};
  const std::vector<float> expected{std::log1p(67.0F) / 4,
                                    0.5F,              // Two options or more,
                                    0.5F,              // half of them numeric.
                                    damped(2),         // 12 and 3, but not the year.
                                    damped(1),         // +
                                    damped(1),         // $
                                    damped(1),         // _
                                    damped(1),         // Lines.
                                    damped(1),         // Sentences.
                                    damped(3),         // Numbers, with the options'.
                                    damped(3),         // Commas.
                                    damped(1),         // If
                                    damped(2),         // MORE, than
                                    damped(1),         // many
                                    damped(1),         // not
                                    0.6F * damped(7),  // Bytes for each option.
                                    14.0F / 67,        // Digits and punctuation.
                                    1.0F / 13,         // cats
                                    (38.0F + 18) / (13 + 4) / 4,
                                    subjects[0]};
  EXPECT_THAT(ReasoningFeatures::of(question + "\nA. 450\n(B) none", {}, subjects).dense,
              Pointwise(FloatNear(1e-6F), expected));
}

TEST(ReasoningFeatures, GiveAnotherScriptTheUsualWordLength) {
  for (const std::string_view text : {"", "证明素数有无穷多个。"})
    EXPECT_FLOAT_EQ(ReasoningFeatures::of(text, {}, {}).dense.back(), 4.5F / 4);
}

TEST(ReasoningModel, AVersion1FilePredictsAsItDidAndCanBeSavedAgain) {
  const TempFolder folder;
  store::TensorFileWriter file("reckon-reasoning", 1);
  file.set_metadata("subjects", "math");
  file.set_metadata("encoder_fingerprint", "f");
  file.set_metadata("width", "1");
  // Nine counts, of which the last is of sentences, then the subject, and the embedding for the encoder's heads.
  const std::vector<float> weights{0, 0, 0, 0, 0, 0, 0, 0, 3, 2, 1};
  const float bias = 4;
  for (const std::string_view name : {"demand", "gain", "cost"}) {
    for (const auto& [reader, size] : {std::pair{"screen.", size_t{10}}, {"encoder.", 11}}) {
      file.add(concat(reader, name, ".dense"), {size}, std::span(weights).first(size));
      file.add(concat(reader, name, ".bias"), {1}, std::span(&bias, 1));
    }
  }
  file.save(folder.path() + "/reasoning.safetensors");

  const std::vector<float> half{0.5F};
  const ReasoningFeatures cues = ReasoningFeatures::of("If so, add 2 and 3. How many?", {}, half);
  for (const std::string_view version : {"1", "2"}) {
    EXPECT_EQ(store::TensorFile(folder.path() + "/reasoning.safetensors").metadata("version"), version);
    const ReasoningModel model = ReasoningModel::load(folder.path());
    EXPECT_NEAR(model.predict(cues).tokens, 3 * std::exp(5.0), 0.01);
    EXPECT_NEAR(model.predict(cues, half).tokens, 3 * std::exp(5.25), 0.01);
    model.save(folder.path());
  }
}

}  // namespace
}  // namespace reckon::classify
