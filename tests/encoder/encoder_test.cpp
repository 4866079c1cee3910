// On a tiny model of random weights. tests/e2e compares real models with PyTorch and the tokenizers package.
#include "encoder/encoder.h"

#include <future>

#include "encoder/pool.h"
#include "support.h"

namespace reckon::encoder {
namespace {

constexpr std::string_view kTokenizer = R"({
  "added_tokens": [{"id": 2, "content": "[SEP]"}],
  "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
  "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 10,
            "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "cafe": 3, "##s": 4, "!": 5, "中": 6}}})";

class TinyModel : public testing::Test {
 protected:
  void SetUp() override {
    setenv("RECKON_CACHE", folder.path().c_str(), 1);
    folder.write("tokenizer.json", kTokenizer);
    folder.write("config.json", R"({"model_type": "bert", "hidden_size": 40, "num_attention_heads": 2,
                                    "intermediate_size": 72, "num_hidden_layers": 2})");
    shapes = {{"embeddings.word_embeddings.weight", {7, 40}},
              {"embeddings.position_embeddings.weight", {300, 40}},
              {"embeddings.token_type_embeddings.weight", {2, 40}}};
    add_layer("embeddings.LayerNorm", {40});
    for (const std::string layer : {"encoder.layer.0.", "encoder.layer.1."}) {
      for (const char* name : {"self.query", "self.key", "self.value", "output.dense"})
        add_layer(layer + "attention." + name, {40, 40});
      add_layer(layer + "attention.output.LayerNorm", {40});
      add_layer(layer + "intermediate.dense", {72, 40});
      add_layer(layer + "output.dense", {40, 72});
      add_layer(layer + "output.LayerNorm", {40});
    }
  }

  void add_layer(const std::string& name, const store::Shape& shape) {
    shapes[name + ".weight"] = shape;
    shapes[name + ".bias"] = {shape[0]};
  }

  std::unique_ptr<Encoder> load() {
    Random random(1);
    store::TensorFileWriter writer("test", 1);
    std::deque<std::vector<float>> tensors;
    for (const auto& [name, shape] : shapes) {
      std::vector<float>& values = tensors.emplace_back(shape[0] * (shape.size() > 1 ? shape[1] : 1));
      for (float& value : values) value = random.unit() - 0.5F;
      writer.add(name, shape, values);
    }
    writer.save(folder.path() + "/model.safetensors");
    hub::Model files(folder.path());
    return std::make_unique<Encoder>(files, Precision::kInt8);
  }

  TempFolder folder;
  std::map<std::string, store::Shape> shapes;
};

TEST_F(TinyModel, TokenizesWithOffsetsIntoTheOriginal) {
  const auto model = load();
  const Tokens tokens = model->tokenize(" CAFÉS!中x[SEP]cafesssssssss\xFF");
  EXPECT_THAT(tokens.ids, ElementsAre(1, 3, 4, 5, 6, 0, 2, 0, 2));
  EXPECT_THAT(tokens.offsets, ElementsAre(Span{}, Span{1, 6}, Span{6, 7}, Span{7, 8}, Span{8, 11}, Span{11, 12},
                                          Span{12, 17}, Span{17, 30}, Span{}));
  EXPECT_FALSE(tokens.truncated);
  EXPECT_THAT(model->tokenize("!!!!", 4).ids, ElementsAre(1, 5, 5, 2));
  EXPECT_TRUE(model->tokenize(std::string(299, '!')).truncated);
}

TEST_F(TinyModel, GivesTheSameResultWhateverTheBatchOrThreads) {
  const auto model = load();
  Random random(2);
  std::vector<std::vector<int32_t>> texts(40);
  for (auto& ids : texts) {
    ids.resize(random.below(4) == 0 ? 1 + random.below(300) : 1 + random.below(20));
    for (int32_t& id : ids) id = static_cast<int32_t>(random.below(7));
  }
  const auto embed = [&](PoolLimits limits) {
    std::vector<std::vector<float>> embeddings(texts.size());
    run_all(model->transformer(), limits, texts,
            [&](size_t i, const Hidden& hidden) { embeddings[i] = hidden.embedding(); });
    return embeddings;
  };
  const auto alone = embed({.threads = 1, .batch_texts = 1});
  EXPECT_NE(alone[0], alone[1]);
  EXPECT_EQ(embed({.threads = 1, .batch_texts = 32}), alone);
  EXPECT_EQ(embed({.threads = 4, .batch_texts = 5}), alone);
}

TEST_F(TinyModel, QueueIsBoundedAndFairByTenant) {
  const auto model = load();
  std::promise<void> entered;
  std::promise<void> release;
  std::string order;
  {
    Pool pool(model->transformer(), {.threads = 1, .batch_texts = 1, .waiting_per_tenant = 3});
    pool.submit({.ids = {1}, .done = [&](const Hidden*) {
                   entered.set_value();
                   release.get_future().wait();
                 }});
    entered.get_future().wait();
    const auto submit = [&](uint32_t tenant, char name, Instant start_by = Instant::max()) {
      return pool.submit({TenantId{tenant}, {1, 2}, start_by, [&, name](const Hidden* hidden) {
                            order += hidden != nullptr ? name : '-';
                          }});
    };
    EXPECT_TRUE(submit(1, 'a') && submit(1, 'b') && submit(1, 'c', Instant()));
    EXPECT_FALSE(submit(1, 'd'));
    EXPECT_TRUE(submit(2, 'X'));
    release.set_value();
  }
  EXPECT_EQ(order, "aXb-");
}

TEST_F(TinyModel, NamesTheTensorThatIsWrong) {
  shapes["encoder.layer.1.output.dense.weight"] = {40, 71};
  EXPECT_THAT(failure_of([&] { load(); }),
              HasSubstr(R"("encoder.layer.1.output.dense.weight" has shape [40, 71], not [40, 72])"));
  shapes.erase("encoder.layer.1.output.dense.weight");
  EXPECT_THAT(failure_of([&] { load(); }), HasSubstr(R"("encoder.layer.1.output.dense.weight" is missing)"));
}

TEST_F(TinyModel, RefusesATokenizerWithMoreIdsThanTheModel) {
  shapes["embeddings.word_embeddings.weight"] = {6, 40};
  EXPECT_THAT(failure_of([&] { load(); }), HasSubstr("ids up to 6"));
}

TEST_F(TinyModel, NamesAnUnsupportedComponent) {
  std::string text(kTokenizer);
  folder.write("tokenizer.json", text.replace(text.find("BertPreTokenizer"), 16, "UnicodeScripts"));
  EXPECT_THAT(failure_of([&] { load(); }), HasSubstr(R"(pre-tokenizer "UnicodeScripts" is not supported)"));
}

}  // namespace
}  // namespace reckon::encoder
