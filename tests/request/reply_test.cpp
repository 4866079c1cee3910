// What a client gets, and what is recorded, as replicas answer, fail and stall.
#include "request/restoring_writer.h"
#include "request/scripted.h"

namespace reckon::request {
namespace {

using testing::EndsWith;

constexpr std::string_view kTwoReplicas =
    "models: [{name: m, replicas: [h:1, h:2]}]\nreasoning: {mode: passthrough}\nguards: {pii: off, injection: off}\n";

Script failing(Script script, Script::Fault fault, size_t at) {
  script.fault = fault;
  script.fault_at = at;
  return script;
}

using Replying = Core;

TEST_F(Replying, AStreamPassesUntouched) {
  configure(std::string(kTwoReplicas));
  replicas_give({streamed_reply()});
  const FakeClient& client = ask(R"({"stream":true})");
  EXPECT_EQ(client.body, join(streamed_reply().pieces, ""));
  EXPECT_EQ(client.decision->outcome, Outcome::kAnswered);
  EXPECT_EQ(client.decision->call().first_token, 2 * kBetweenPoints);
}

TEST_F(Replying, AFailureIsRetriedOnlyWhileTheClientHasSeenNothing) {
  configure(concat(kTwoReplicas, "health: {failures: 99}"));
  for (const Script::Fault fault : {Script::Fault::kBreaks, Script::Fault::kStalls}) {
    for (size_t at = 0; at <= streamed_reply().pieces.size(); ++at) {
      replicas_give({failing(streamed_reply(), fault, at), streamed_reply()});
      const FakeClient& client = ask(R"({"stream":true})");
      const bool is_retried = at < 2;
      EXPECT_EQ(client.decision->call().attempts, is_retried ? 2 : 1) << at;
      EXPECT_EQ(client.decision->outcome, is_retried ? Outcome::kAnswered : Outcome::kStreamBroken) << at;
      EXPECT_THAT(client.body, EndsWith(is_retried ? "[DONE]\n\n" : "\"}}\n\n")) << at;
      EXPECT_EQ(client.body.find(R"(data: {"error")") == std::string::npos, is_retried) << at;
    }
  }
}

TEST_F(Replying, AnErrorInTheFirstEventStandsForTheStatus) {
  configure(std::string(kTwoReplicas));
  replicas_give(
      {{200, true, {"data: {\"error\":{\"code\":500}}\n\n"}}, {200, true, {"data: {\"error\":{\"code\":422}}\n\n"}}});
  const FakeClient& client = ask(R"({"stream":true})");
  EXPECT_EQ(client.status, 422);
  EXPECT_EQ(client.body, R"({"error":{"code":422}})");
  EXPECT_THAT(client.headers, HasSubstr("content-type: application/json"));
}

TEST_F(Replying, ABodyThatIsTooLargeToHoldComesInPiecesAndIsStillCounted) {
  configure(concat(kTwoReplicas, "limits: {reply_buffer: 4KB}"));
  const Script large = whole_reply(std::string(5000, 'x'));
  replicas_give({large});
  const FakeClient& client = ask("{}");
  EXPECT_EQ(client.body, join(large.pieces, ""));
  EXPECT_EQ(client.length, std::nullopt);
  EXPECT_EQ(client.decision->call().usage.output, 3);

  replicas_give({failing(large, Script::Fault::kBreaks, 2)});
  EXPECT_FALSE(ask("{}").is_finished);
}

TEST_F(Replying, AClientThatLeavesEndsTheAttemptAtOnce) {
  configure(std::string(kTwoReplicas));
  replicas_give({failing(streamed_reply(), Script::Fault::kStalls, 2)});
  FakeClient& client = begin(R"({"stream":true})");
  executor.after(1s, [&] { client.leave(); });
  executor.run();
  EXPECT_EQ(client.decision->outcome, Outcome::kClientLeft);
  EXPECT_EQ(client.decision->duration, 1s);
  EXPECT_EQ(upstream.sent.size(), 1);
}

TEST_F(Replying, RetriesStopWhenTheBudgetIsSpent) {
  configure(concat(kTwoReplicas, "retries: {burst: 2, budget: 0.25}\nhealth: {failures: 99}"));
  replicas_give({whole_reply("", 500)});
  for (int request = 0; request < 40; ++request) ask("{}");
  EXPECT_EQ(upstream.sent.size(), 40 + 11);  // The burst, and one for every four requests after the first.
}

TEST_F(Replying, ARequestThatAReloadOvertakesGoesToTheNewReplicas) {
  configure("models: [{name: m, replicas: h:1}]");
  replicas_give({whole_reply("", 503)});
  const FakeClient& client = begin("{}");
  configure("models: [{name: m, replicas: h:2}]");
  executor.run();
  EXPECT_THAT(client.decision->call().tried, ElementsAre("http://h:1"));
  EXPECT_EQ(client.decision->call().replica, "http://h:2");
  EXPECT_EQ(client.status, 503);
}

struct Collecting final : ReplyWriter {
  void begin(ReplyHead given) override { head = std::move(given); }
  net::Task<bool> write(ReplyEvent& event) override {
    body += event.bytes;
    co_return true;
  }

  ReplyHead head;
  std::string body;
};

TEST(Restoring, GivesAWholeReplyItsNewLength) {
  Collecting client;
  RestoringWriter writer(std::make_shared<api::MaskedValues>(api::MaskedValues{{"[PERSON_1]", "Al"}}), client);
  net::spawn(writer.answer({200, {}, R"({"a":"Hi [PERSON_1]"})"}));
  EXPECT_EQ(client.body, R"({"a":"Hi Al"})");
  EXPECT_EQ(client.head.length, client.body.size());
}

}  // namespace

}  // namespace reckon::request
