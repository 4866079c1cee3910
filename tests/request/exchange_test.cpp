// The Exchange with no sockets and no clock.
#include "request/exchange.h"

#include "support.h"

namespace reckon::request {
namespace {

constexpr std::string_view kProof =
    R"("messages":[{"role":"user","content":"Prove that 6 divides n^3 - n for every integer n."}])";
constexpr std::string_view kGreeting = R"("messages":[{"role":"user","content":"Hello again, friend!"}])";

class Routing : public testing::Test {
 protected:
  void configure(const std::string& yaml) {
    Snapshot snapshot{config::parse(yaml, "test.yaml")};
    std::vector<fleet::Replica> replicas;
    for (const config::Model& model : snapshot.config.models) {
      for (const Url& url : model.replicas) replicas.push_back({ReplicaId{url.address.port}, url, url.text()});
    }
    snapshot.catalog = fleet::Catalog(snapshot.config, replicas);
    snapshot.config.classifier.use_encoder = false;
    snapshot.models = analysis::Models::load(snapshot.config, {});
    router.publish(std::move(snapshot), now);
  }

  void begin(std::string body, const char* path = "/v1/chat/completions") {
    exchange.reset();
    head = {.method = "POST", .target = path};
    exchange.emplace(router, Arrival{head, now, {}, 0, [] {}});
    exchange->read(std::move(body));
  }

  std::string sent() { return join(std::get<Send>(exchange->advance(now)).body, ""); }
  Answer answer() { return std::get<Answer>(exchange->advance(now)); }
  void reply(int status) { exchange->take_whole_reply({.status = status}, concat("body ", status), now); }

  Router router;
  Instant now = Instant() + 1h;
  net::Head head;
  std::optional<Exchange> exchange;
};

TEST_F(Routing, WritesEachFamilysSwitchAndKeepsTheRest) {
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
    begin(concat("{", c.text, ",", c.before, "}"));
    EXPECT_EQ(sent(), concat("{", c.text, ",", c.after, "}"));
    EXPECT_EQ(exchange->decision().reasoning, c.header) << c.before;
  }
}

TEST_F(Routing, PutsTheEffortWhereEachApiWantsIt) {
  configure("{models: [{name: gpt-oss, replicas: h:1}], reasoning: {mode: always}}");
  begin(R"({"model":"gpt-oss","input":"hi"})", "/v1/responses");
  EXPECT_EQ(sent(), R"({"model":"gpt-oss","input":"hi","reasoning":{"effort":"high"}})");
  begin(R"({"model":"gpt-oss"})", "/v1/messages");
  EXPECT_EQ(sent(), R"({"model":"gpt-oss","output_config":{"effort":"high"}})");
  begin(R"({"model":"gpt-oss","prompt":"hi"})", "/v1/completions");
  EXPECT_EQ(sent(), R"({"model":"gpt-oss","prompt":"hi"})");
}

TEST_F(Routing, OverridingLeavesNoFieldThatWouldDisagree) {
  configure("{models: [{name: deepseek, replicas: h:1}], reasoning: {mode: never, override_client: true}}");
  begin(
      R"({"reasoning_effort":"low","model":"deepseek","chat_template_kwargs":{"enable_thinking":true,"a":1,"thinking":true}})");
  EXPECT_EQ(sent(), R"({"model":"deepseek","chat_template_kwargs":{"a":1,"thinking":false}})");
}

TEST_F(Routing, TheTableCanBeChangedButNeverClaimsEverydayPrompts) {
  configure("{models: [{name: qwen3, replicas: h:1}], reasoning: {categories: {math: off, other: on}}}");
  for (const std::string_view text : {kProof, kGreeting}) {
    begin(concat("{", text, "}"));
    EXPECT_THAT(sent(), HasSubstr(R"("enable_thinking":false)"));
  }
}

TEST_F(Routing, TriesOtherReplicasAndThenDecidesAfreshForTheFallback) {
  configure(
      "models: [{name: qwen3, replicas: [h:1, h:2], fallback: gpt-oss}, {name: gpt-oss, replicas: h:3, fallback: "
      "qwen3}]");
  begin(concat("{", kProof, "}"));
  for (const char* replica : {"http://h:1", "http://h:2"}) {
    EXPECT_THAT(sent(), HasSubstr("enable_thinking"));
    EXPECT_EQ(exchange->decision().replica, replica);
    reply(503);
  }
  EXPECT_EQ(sent(), concat("{", kProof, R"(,"model":"gpt-oss","reasoning_effort":"high"})"));
  reply(500);
  const Answer last = answer();
  EXPECT_EQ(last.body, "body 500");
  EXPECT_THAT(last.headers.text(), AllOf(HasSubstr("x-reckon-model: gpt-oss"), HasSubstr("x-should-retry: false")));
}

TEST_F(Routing, RetriesStopWhenTheBudgetIsSpent) {
  configure("{models: [{name: m, replicas: [h:1, h:2]}], retries: {burst: 2, budget: 0.25}, health: {failures: 99}}");
  size_t attempts = 0;
  for (int request = 0; request < 40; ++request) {
    begin("{}");
    for (; std::holds_alternative<Send>(exchange->advance(now)); ++attempts) reply(500);
  }
  EXPECT_EQ(attempts, 40 + 11);  // The burst, and one for every four requests after the first.
}

TEST_F(Routing, ARequestThatAReloadOvertakesGoesToTheNewReplicas) {
  configure("models: [{name: m, replicas: h:1}]");
  begin("{}");
  configure("models: [{name: m, replicas: h:2}]");
  sent();
  EXPECT_EQ(exchange->decision().replica, "http://h:2");
  configure("models: [{name: m, replicas: h:3}]");
  reply(503);
  sent();
  EXPECT_EQ(exchange->decision().replica, "http://h:3");
  reply(503);
  EXPECT_EQ(answer().status, 503);
}

}  // namespace
}  // namespace reckon::request
