// What a replica is sent.
#include "request/scripted.h"

namespace reckon::request {
namespace {

constexpr std::string_view kProof =
    R"("messages":[{"role":"user","content":"Prove that 6 divides n^3 - n for every integer n."}])";
constexpr std::string_view kGreeting = R"("messages":[{"role":"user","content":"Hello again, friend!"}])";

class Preparing : public Core {
 protected:
  std::string sent(std::string body, std::string path = "/v1/chat/completions") {
    ask(std::move(body), std::move(path));
    return upstream.sent.back().body;
  }
};

TEST_F(Preparing, WritesEachFamilysSwitchAndKeepsTheRest) {
  configure(
      "models: [{name: Qwen3, replicas: h:1}, {name: DeepSeek-V3.1, replicas: h:2}, {name: gpt-oss, replicas: h:3}, "
      "{name: llama, replicas: h:4}]");
  const struct {
    std::string_view text, before, after, header;
  } cases[] = {
      {kGreeting, R"("model":"auto")", R"("model":"Qwen3","chat_template_kwargs":{"enable_thinking":false})", "off"},
      {kProof, R"("chat_template_kwargs":null)", R"("chat_template_kwargs":{"enable_thinking":true},"model":"Qwen3")",
       "on"},
      {kProof, R"("model":"DeepSeek-V3.1","chat_template_kwargs":{"a":1.50})",
       R"("model":"DeepSeek-V3.1","chat_template_kwargs":{"a":1.50,"thinking":true})", "on"},
      {kGreeting, R"("model":"gpt-oss")", R"("model":"gpt-oss","reasoning_effort":"low")", "low"},
      {kProof, R"("model":"gpt-oss","reasoning_effort":null)", R"("model":"gpt-oss","reasoning_effort":"high")",
       "high"},
      {kProof, R"("model":"Qwen3","reasoning_effort":"none")", R"("model":"Qwen3","reasoning_effort":"none")", "off"},
      {kProof, R"("model":"Qwen3","continue_final_message":true)", R"("model":"Qwen3","continue_final_message":true)",
       ""},
      {kProof, R"("model":"llama")", R"("model":"llama")", ""},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(ask(concat("{", c.text, ",", c.before, "}")).decision->reasoning, c.header) << c.before;
    EXPECT_EQ(upstream.sent.back().body, concat("{", c.text, ",", c.after, "}"));
  }
}

TEST_F(Preparing, PutsTheEffortWhereEachApiWantsIt) {
  configure("{models: [{name: gpt-oss, replicas: h:1}], reasoning: {mode: always}}");
  EXPECT_EQ(sent(R"({"model":"gpt-oss","input":"hi"})", "/v1/responses"),
            R"({"model":"gpt-oss","input":"hi","reasoning":{"effort":"high"}})");
  EXPECT_EQ(sent(R"({"model":"gpt-oss"})", "/v1/messages"), R"({"model":"gpt-oss","output_config":{"effort":"high"}})");
  EXPECT_EQ(sent(R"({"model":"gpt-oss","prompt":"hi"})", "/v1/completions"), R"({"model":"gpt-oss","prompt":"hi"})");
}

TEST_F(Preparing, OverridingLeavesNoFieldThatWouldDisagree) {
  configure("{models: [{name: deepseek, replicas: h:1}], reasoning: {mode: never, override_client: true}}");
  EXPECT_EQ(
      sent(
          R"({"reasoning_effort":"low","model":"deepseek","chat_template_kwargs":{"enable_thinking":true,"a":1,"thinking":true}})"),
      R"({"model":"deepseek","chat_template_kwargs":{"a":1,"thinking":false}})");
}

TEST_F(Preparing, TheTableCanBeChangedButNeverClaimsEverydayPrompts) {
  configure("{models: [{name: qwen3, replicas: h:1}], reasoning: {categories: {math: off, other: on}}}");
  for (const std::string_view text : {kProof, kGreeting})
    EXPECT_THAT(sent(concat("{", text, "}")), HasSubstr(R"("enable_thinking":false)"));
}

TEST_F(Preparing, DecidesAfreshForTheFallbackModel) {
  configure(
      "models: [{name: qwen3, replicas: [h:1, h:2], fallback: gpt-oss}, {name: gpt-oss, replicas: h:3, fallback: "
      "qwen3}]");
  replicas_give({whole_reply("busy", 503), whole_reply("busy", 503), whole_reply("last", 500)});
  const FakeClient& client = ask(concat("{", kProof, "}"));
  ASSERT_EQ(upstream.sent.size(), 3);
  EXPECT_THAT(upstream.sent[1].body, HasSubstr("enable_thinking"));
  EXPECT_EQ(upstream.sent[2].body, concat("{", kProof, R"(,"model":"gpt-oss","reasoning_effort":"high"})"));
  EXPECT_THAT(client.body, HasSubstr("last"));
  EXPECT_THAT(client.headers, AllOf(HasSubstr("x-reckon-model: gpt-oss"), HasSubstr("x-should-retry: false")));
}

}  // namespace

}  // namespace reckon::request
