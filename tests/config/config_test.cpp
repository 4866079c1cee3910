#include "config/config.h"

#include "support.h"

namespace reckon::config {
namespace {

TEST(Config, ReadsAFileAsPeopleWriteIt) {
  setenv("RECKON_TEST_KEY", "sk-1", 1);
  const Config config = parse(R"(
Listen: 9000
models:
  - &first {name: a, family: DeepSeek, replicas: "http://h:1/v1", api_key: "${RECKON_TEST_KEY}$${x}", fallback: b}
  - {<<: *first, name: b, fallback: a}
reasoning: {mode: Category, categories: {Computer_Science: yes}}
guards: {pii: {action: off}}
scheduling: {policy: round_robin, queue-wait: 1.5 min}
limits: {body: 30MB}
audit: {path: audit.jsonl}
)",
                              "/etc/reckon/reckon.yaml");
  EXPECT_EQ(config.listen.text(), "127.0.0.1:9000");
  ASSERT_EQ(config.models.size(), 2);
  EXPECT_EQ(config.models[1].family, "deepseek");
  EXPECT_EQ(config.models[1].replicas[0].text(), "http://h:1");
  EXPECT_EQ(config.models[1].api_key, "sk-1${x}");
  EXPECT_EQ(config.reasoning.mode, ReasoningMode::kCategory);
  EXPECT_TRUE(config.reasoning.categories.back().thinks);
  EXPECT_EQ(config.scheduling.policy, Policy::kRoundRobin);
  EXPECT_EQ(config.scheduling.queue_wait, 90s);
  EXPECT_EQ(config.limits.decompressed_body, 30 * kMiB);
  EXPECT_EQ(config.audit.path, "/etc/reckon/audit.jsonl");
}

TEST(Config, NamesTheLineTheKeyAndTheRemedy) {
  const struct {
    const char *text, *place, *remedy;
  } cases[] = {
      {"\nreasonning: {}", R"(line 2, key "reasonning")", R"(use "reasoning")"},
      {"models:\n  - name: a\n    replica: [http://h]", R"(line 3, key "models[0].replica")", R"(use "replicas")"},
      {"reasoning:\n  mode: alway", R"(line 2, key "reasoning.mode")", R"(use "always")"},
      {"reasoning: always", R"(line 1, key "reasoning")", "with: mode"},
      {"models:\n  - name: a", R"(line 2, key "models[0]")", "add `replicas"},
      {"models:\n  - replicas:\n    - ftp://h", R"(line 3, key "models[0].replicas[0]")", "like http://"},
      {"models: [{replicas: [h:1], family: qwen}]", "models[0].family", R"(use "qwen3")"},
      {"models: [{name: a, replicas: [h:1], fallback: a}]", "models[0].fallback", "add it"},
      {"listen: 1\nlisten: 2", R"(line 2, key "listen")", "keep one"},
      {"listen: ${RECKON_TEST_UNSET}", "RECKON_TEST_UNSET", "set it"},
      {"models:\n  - replicas: [${A}]", "line 2", "put quotes"},
      {"models:\n  - replicas: [http://[::1]:8000]", "line 2", "put quotes"},
      {"admin:\n\tlisten: 1", "line 2", "spaces, not tabs"},
      {"admin:\u00A0{}\nlisten: 1", "line 2", "no-break spaces"},
      {"timeouts: {reply: soon}", "timeouts.reply", "such as 250ms"},
      {"limits: {body: -1}", "limits.body", "such as 64KB"},
      {"version: 2\nnew_key: 1", R"(line 1, key "version")", "upgrade Reckon"},
      {"families: [{name: f, on: {effort: high}}]", "families[0]", "give both"},
      {"listen: 1\n---\nthreads: 2", "line 3", "remove the ---"},
      {"a: &a [*a]", "line 1", "aliases"},
      {"{a: 1},", "line 1", "check the indentation"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(failure_of([&] { parse(c.text, "f.yaml"); }),
                AllOf(HasSubstr("f.yaml"), HasSubstr(c.place), HasSubstr(c.remedy)));
  }
}

TEST(Config, RefusesWhatWouldLeaveAProtectionOpen) {
  const std::pair<const char*, const char*> cases[] = {
      {"tenants: [{name: a}]", "need a secret"},
      {"{secret: s, tenants: []}", "let everyone in"},
      {"tenants:", "let everyone in"},
      {"{classifier: {encoder: off}, rules: [{name: r, when: {tools: true}, then: {pii: mask}}]}", "need the encoder"},
      {"{secret: s, tenants: [{name: a, api_keys: ['']}]}", "the key is empty"},
      {"{secret: s, tenants: [{name: a, api_keys: k}, {name: b, api_keys: k}]}", "listed twice"},
      {"{secret: s, tenants: [{name: a, pools: vault}]}", "no such pool"},
      {"{secret: s, tenants: [{name: a}], identity: {proxy: {header: x}}}", "anyone could"},
      {"{guards: {pii: mask}, classifier: {encoder: off}}", "need the encoder"},
      {"guards: {injection: mask}", "off, flag, block"}};
  for (const auto& row : cases)
    EXPECT_THAT(failure_of([&] { parse(row.first, "f.yaml"); }), HasSubstr(row.second)) << row.first;
}

TEST(Families, AreDetectedFromTheName) {
  const Families& families = built_in_families();
  const std::pair<const char*, const char*> cases[] = {{"Qwen/Qwen3-32B", "qwen3"},
                                                       {"qwen3.5:27b", "qwen3.5"},
                                                       {"Qwen/Qwen3-4B-Instruct-2507", "none"},
                                                       {"Qwen/Qwen3-Coder-30B-A3B", "none"},
                                                       {"deepseek-ai/DeepSeek-V3.1", "deepseek"},
                                                       {"deepseek-ai/DeepSeek-V3", "none"},
                                                       {"deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", "none"},
                                                       {"openai/gpt-oss-120b", "gpt-oss"}};
  for (const auto& [model, family] : cases) EXPECT_EQ(families.detect(model)->name, family) << model;
  EXPECT_EQ(families.detect("Qwen/Qwen2.5-7B"), nullptr);
}

TEST(Families, OfTheUserComeFirst) {
  const Config config = parse("families: [{name: qwen3, off: {kwargs: {a: 0, b: '1'}}, on: {effort: max}}]", "f");
  const Family& family = *config.families.detect("Qwen3-8B");
  EXPECT_THAT(family.levels[0].kwargs, ElementsAre(testing::Pair("a", "0"), testing::Pair("b", "\"1\"")));
  EXPECT_EQ(family.levels[1].effort, "max");
}

}  // namespace
}  // namespace reckon::config
