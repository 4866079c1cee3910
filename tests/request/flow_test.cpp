// Flows of several calls, and that no flow leaks whatever befalls its calls.
#include <set>

#include "api/sse.h"
#include "audit/record.h"
#include "request/scripted.h"

namespace reckon::request {
namespace {

// The worked example of docs/architecture.md.
net::Task<> think_if_unsure(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client) {
  CallSpec quick = spec;
  quick.purpose = "quick";
  quick.reasoning = reasoning::Switch::off();
  Call first = co_await upstream.call(std::move(quick));
  const ReplyEvent* reply = co_await first.read_ahead();
  api::ReplyContent content;
  reply->read_into(content);
  if (!reply->is_last || content.text.find("not sure") == std::string::npos) co_return co_await client.relay(first);

  spec.reasoning = reasoning::Switch::on();
  spec.replica = first.replica();
  spec.is_relayed = true;
  Call second = co_await upstream.call(std::move(spec));
  request.release_body();
  co_await client.relay(second);
}

template <Flow Chosen>
Flow always(const Request& /*request*/) {
  return Chosen;
}

constexpr std::string_view kFleet = R"(
models: [{name: qwen3, replicas: [h:1, h:2], fallback: other}, {name: other, replicas: h:3}]
reasoning: {mode: passthrough}
guards: {pii: off, injection: off}
secret: 0123456789abcdef0123456789abcdef
tenants: [{name: a, api_keys: [key], limits: {concurrency: 5, tokens_per_minute: 100000000}}, {name: b, api_keys: [other]}]
)";

using Flows = Core;

// The same fleet with prefill replicas of one kind of server, or with none, and with streams that are continued.
class Fleets : public Core, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Of, Fleets,
                         testing::Values("", "server: vllm, prefill: [h:4, h:5], ",
                                         "server: sglang, prefill: [h:4, h:5], "));

TEST_F(Flows, APlannedSecondCallIsNoRetryAndOnlyTheAnswerIsCharged) {
  configure(std::string(kFleet));
  replicas_give({whole_reply("I am not sure"), whole_reply("42")});
  const FakeClient& client = ask("{}", "/v1/chat/completions", always<think_if_unsure>);
  EXPECT_THAT(client.body, HasSubstr("42"));
  EXPECT_THAT(client.headers, HasSubstr("x-reckon-reasoning: on"));
  ASSERT_EQ(upstream.sent.size(), 2);
  EXPECT_THAT(upstream.sent[0].body, HasSubstr(R"("enable_thinking":false)"));
  EXPECT_THAT(upstream.sent[1].body, HasSubstr(R"("enable_thinking":true)"));
  EXPECT_EQ(upstream.sent[0].replica, upstream.sent[1].replica);

  EXPECT_EQ(router.quotas.own_use(router.snapshot()->config.tenancy.tenants[0].quota, executor.now()).tokens, 7 + 3);
  EXPECT_THAT(router.metrics.render({}), AllOf(HasSubstr(R"(reckon_tokens_total{kind="output",model="qwen3"} 6)"),
                                               Not(HasSubstr("reckon_retries_total{"))));
  EXPECT_THAT(audit::format_record(*client.decision),
              HasSubstr(R"("calls":[{"purpose":"quick","model":"qwen3","reasoning":"off")"));
}

TEST_F(Flows, AStreamThatWasReadAheadReachesTheClientWhole) {
  configure(std::string(kFleet));
  replicas_give({streamed_reply()});
  const FakeClient& client = ask(R"({"stream":true})", "/v1/chat/completions", always<think_if_unsure>);
  EXPECT_EQ(client.body, join(streamed_reply().pieces, ""));
  EXPECT_THAT(client.headers, HasSubstr("x-reckon-reasoning: off"));
}

Script random_script(Random& random) {
  const std::string large(20'000, 'x');
  const Script scripts[] = {whole_reply("hello"),
                            whole_reply("not sure"),
                            whole_reply(large + large + large),
                            whole_reply("", pick(random, {400, 404, 500, 503})),
                            streamed_reply(),
                            {200, false, {R"({"kv_transfer_params":{"remote_host":"secret"}})"}},
                            {200, true, {chunk_of("not sure"), "data: [DONE]\n\n", ": after the end\n\n"}},
                            {200, true, {chunk_of("one"), "data: " + large, large, large, "\n\n"}},
                            {200, true, {"data: {\"error\":{\"code\":500}}\n\n", "data: [DONE]\n\n"}},
                            {200, true, {}}};
  Script script = pick(random, scripts);
  using enum Script::Fault;
  script.fault = pick(random, {kNone, kNone, kUnreachable, kBreaks, kStalls});
  script.fault_at = random.below(script.pieces.size() + 1);
  if (random.below(4) == 0) {
    script.proxy = {.may_retry = random.below(2) == 0,
                    .is_proxys_own = random.below(4) == 0,
                    .wants_head_first = script.status < 400 && random.below(2) == 0};
  }
  return script;
}

TEST_P(Fleets, NoLoadQuotaOrBufferLeaksWhereverACallFailsStallsOrIsCancelled) {
  std::string fleet(kFleet);
  fleet.insert(fleet.find("replicas"), GetParam());
  configure(concat(fleet, "retries: {continue_streams: on}\n",
                   "scheduling: {max_in_flight: 1, queue: 3, queue_wait: 1s}\n",
                   "limits: {reply_buffer: 50KB, buffered_total: 400KB}\nhealth: {ejection: 50ms}"));
  std::map<Outcome, size_t> outcomes;
  size_t prefills = 0;
  for (uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    upstream.script = [&](const ScriptedUpstream::Sent& /*sent*/) { return random_script(random); };
    router.dispatcher.with([&](schedule::Scheduler& scheduler) {
      for (const auto& [id, replica] : scheduler.replicas())
        scheduler.set_health(id, random.below(8) > 0, executor.now());
    });
    std::vector<FakeClient*> clients;
    for (size_t count = 1 + random.below(7); clients.size() < count;) {
      const auto choose = pick<Flow (*)(const Request&)>(random, {always<direct>, always<think_if_unsure>});
      const std::string padding(random.below(8) == 0 ? 270'000 : 10, ' ');
      const std::string long_prompt = concat(R"({"stream":true,"messages":[{"role":"user","content":")", random.next(),
                                             std::string(12'000, 'x'), R"("}],"reasoning_effort":"none"})");
      FakeClient& client = begin(
          concat(pick<std::string>(random, {"{}", R"({"stream":true})", long_prompt, long_prompt, "no JSON"}), padding),
          pick<const char*>(random, {"/v1/chat/completions", "/v1/responses", "/v1/messages"}), choose);
      if (random.below(3) == 0) executor.after(random.below(120) * 1ms, [&client] { client.leave(); });
      clients.push_back(&client);
    }
    executor.run();
    for (const FakeClient* client : clients) {
      ASSERT_TRUE(client->decision);
      ++outcomes[client->decision->outcome];
      for (const CallRecord& call : client->decision->calls) prefills += call.purpose == "prefill" ? 1 : 0;
      if (!GetParam().empty() && !client->decision->fell_back && client->decision->call().purpose != "prefill") {
        EXPECT_THAT(client->body, Not(HasSubstr("secret")));
      }
      EXPECT_TRUE(client->has_left || client->is_finished || client->decision->outcome != Outcome::kAnswered);
      EXPECT_TRUE(client->has_left || client->status != 0);
      EXPECT_TRUE(!client->is_finished || client->length.value_or(client->body.size()) == client->body.size());
    }
    expect_nothing_held();
  }
  EXPECT_EQ(prefills > 50, !GetParam().empty());
  EXPECT_THAT(router.metrics.render({}), HasSubstr(R"(reckon_retries_total{cause="stream"})"));
  EXPECT_EQ(outcomes.size(), 5) << "the scripts no longer reach every outcome";
}

// Thinking changes the answer only where the draft hedges, which is what makes drafts pay.
Script answer_for_loop(const ScriptedUpstream::Sent& sent, Random& random) {
  const bool thinks = sent.body.find(R"("enable_thinking":true)") != std::string::npos;
  if (thinks && random.below(20) == 0) {
    std::string circles;
    while (circles.size() < 4000) circles += "let me check that again ";
    return {200,
            true,
            {concat(R"(data: {"choices":[{"delta":{"reasoning":")", circles, "\"}}]}\n\n"), chunk_of("A"),
             "data: [DONE]\n\n"}};
  }
  const char* text = thinks || random.below(3) > 0 ? "A" : "Maybe, perhaps, I am not sure";
  return {200,
          false,
          {concat(R"({"choices":[{"message":{"content":")", text, R"("}}],"usage":{"completion_tokens":)",
                  thinks ? 900 : 9, "}}")}};
}

// A model that searches for a tool half of the time that it can, after some text.
Script answer_or_search(const ScriptedUpstream::Sent& sent, Random& random) {
  const bool searches = sent.body.find(tools::kSearchTool) != std::string::npos && random.below(2) == 0;
  const std::string calls = searches ? concat(R"({"index":0,"function":{"name":")", tools::kSearchTool, "\"}}") : "";
  const auto reply = [&](std::string_view field) {
    return concat(R"({"choices":[{"finish_reason":"stop",")", field, R"(":{"content":"A","tool_calls":[)", calls,
                  "]}}]}");
  };
  if (sent.body.find(R"("stream":true)") == std::string::npos) return {200, false, {reply("message")}};
  return {200, true, {chunk_of("So "), api::data_event(reply("delta")), "data: [DONE]\n\n"}};
}

TEST_F(Flows, NothingLeaksFromTheCacheOrASearchForTools) {
  configure(
      "models: [{name: qwen3, replicas: [h:1, h:2], fallback: other}, {name: other, replicas: h:3}]\n"
      "reasoning: {mode: passthrough}\nguards: {pii: off, injection: off}\ncache: {mode: exact}\ntools: {select: 1}\n"
      "retries: {continue_streams: on}\nscheduling: {max_in_flight: 2, queue: 3, queue_wait: 1s}\nhealth: {ejection: "
      "50ms}");
  std::map<std::string_view, size_t> seen;
  for (uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    upstream.script = [&](const ScriptedUpstream::Sent& sent) {
      Script script = answer_or_search(sent, random);
      script.fault =
          pick(random, {Script::Fault::kNone, Script::Fault::kNone, Script::Fault::kBreaks, Script::Fault::kStalls});
      script.fault_at = random.below(script.pieces.size() + 1);
      return random.below(4) == 0 ? random_script(random) : script;
    };
    const std::string fields = concat(R"("tools":[{"name":"a"},{"name":"b"},{"name":"c"}],)",
                                      R"("messages":[{"role":"user","content":"Question )", seed, "\"}]}");
    // There is no embedder here, so the conversation is given its list beforehand.
    api::RequestBody body(*api::match_route("POST", "/v1/chat/completions")->route, "application/json", "{" + fields);
    ASSERT_FALSE(body.parse({}));
    const uint64_t key = api::read_conversation(body.view()).key;
    const tools::Turn turn{
        SaltedTenant(TenantId::kAnonymous, hash64("")), key, key, false, true, false, 9, executor.now()};
    ToolsRecord record;
    tools::Selection(router.tools, {.select = 1}, body, turn).choose(std::array<size_t, 1>{0}, record);

    std::vector<FakeClient*> clients;
    for (size_t count = 1 + random.below(5); clients.size() < count;) {
      FakeClient& client = begin((random.below(2) == 0 ? "{" : R"({"stream":true,)") + fields);
      if (random.below(3) == 0) executor.after(random.below(120) * 1ms, [&client] { client.leave(); });
      clients.push_back(&client);
    }
    executor.run();
    for (const FakeClient* client : clients) {
      ASSERT_TRUE(client->decision);
      EXPECT_TRUE(client->has_left || client->status != 0);
      EXPECT_TRUE(client->has_left || client->is_finished || client->decision->outcome != Outcome::kAnswered);
      EXPECT_THAT(client->body, Not(HasSubstr(tools::kSearchTool)));
      ++seen[client->decision->cache.result];
      seen["search"] += client->decision->tools.searches;
    }
    expect_nothing_held();
  }
  EXPECT_GT(std::min(seen["hit"], seen["search"]), 20);
}

TEST_F(Flows, NothingLeaksFromDraftsComparisonsOrRunawayThinking) {
  configure(
      "models: [{name: qwen3, replicas: [h:1, h:2], fallback: other}, {name: other, replicas: h:3}]\n"
      "reasoning: {max_loss: 5, compare: 0.5, drafts: auto}\nguards: {pii: off, injection: off}\n"
      "scheduling: {max_in_flight: 2, queue: 3, queue_wait: 1s}\nhealth: {ejection: 50ms}");
  std::set<std::string> purposes;
  for (uint64_t seed = 0; seed < 500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const bool has_faults = seed > 150 && seed % 2 == 0;
    upstream.script = [&](const ScriptedUpstream::Sent& sent) {
      purposes.insert(sent.body.find("SAME") != std::string::npos ? "judge" : "answer");
      return has_faults && random.below(2) == 0 ? random_script(random) : answer_for_loop(sent, random);
    };
    std::vector<FakeClient*> clients;
    for (size_t count = 1 + random.below(4); clients.size() < count;) {
      FakeClient& client = begin(R"({"stream":true,"messages":[{"role":"user","content":"Which is it?"}]})");
      if (has_faults && random.below(3) == 0) executor.after(random.below(80) * 1ms, [&client] { client.leave(); });
      clients.push_back(&client);
    }
    executor.run();
    for (const FakeClient* client : clients) {
      ASSERT_TRUE(client->decision);
      EXPECT_TRUE(client->has_left || client->status != 0);
      EXPECT_TRUE(client->has_left || client->is_finished || client->decision->outcome != Outcome::kAnswered);
      for (const CallRecord& call : client->decision->calls) purposes.emplace(call.purpose);
    }
    expect_nothing_held();
  }
  EXPECT_THAT(purposes, testing::IsSupersetOf({"draft", "judge", "after_runaway"}));
}

}  // namespace

}  // namespace reckon::request
