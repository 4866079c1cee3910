#include "api/conversation.h"
#include "api/form.h"
#include "api/reply.h"
#include "api/view.h"
#include "support.h"

namespace reckon::api {
namespace {

struct Read {
  Read(std::string_view path, std::string_view body)
      : document(json::Document::parse(body).or_throw()),
        view(read_view(*match_route("POST", path)->route, document.root()).or_throw()) {}

  json::Document document;
  View view;
};

TEST(View, FindsTheQuestionOnEveryApi) {
  const std::pair<const char*, const char*> cases[] = {
      {"/v1/chat/completions", R"({"messages":[{"role":"user","content":"old"},{"role":"user","content":"a\nb"},
          {"role":"assistant","content":null},{"role":"tool","content":[{"type":"text","text":"result"}]}]})"},
      {"/v1/chat/completions", R"({"messages":[{"role":"system","content":[{"type":"text","text":"s"}]},
          {"role":"user","content":[{"type":"text","text":"a"},{"type":"image_url"},{"type":"input_text","text":"b"}]}]})"},
      {"/v1/chat/completions",
       R"({"messages":[],"m\u0065ssages":[{"role":"user","content":"x","content":"\u0061\nb"}]})"},
      {"/v1/completions", R"({"prompt":["a","b"]})"},
      {"/v1/responses", R"({"instructions":"s","input":"a\nb"})"},
      {"/v1/responses", R"({"input":[{"role":"user","content":"a\nb"},{"type":"function_call_output","output":"r"}]})"},
      {"/v1/messages?beta=true",
       R"({"system":"s","messages":[{"role":"user","content":[{"type":"text","text":"<system-reminder>x"},
          {"type":"text","text":"a\nb"}]},{"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"r"}]}]}]})"},
  };
  for (const auto& [path, body] : cases) EXPECT_EQ(read_conversation(Read(path, body).view).question, "a\nb") << body;
  EXPECT_EQ(
      read_conversation(Read("/v1/chat/completions", R"({"messages":[1,null,{"role":7,"content":{}}]})").view).question,
      "");
}

TEST(View, SeesTheClientsOwnChoice) {
  const std::pair<const char*, std::optional<std::string>> cases[] = {
      {R"({"reasoning_effort":null,"chat_template_kwargs":{"other":1,"thinking":null},"reasoning":{}})", std::nullopt},
      {R"({"chat_template_kwargs":{"enable_thinking":false},"reasoning_effort":"high"})", "off"},
      {R"({"reasoning_effort":"none"})", "off"},
      {R"({"reasoning":{"effort":"medium"}})", "medium"},
      {R"({"thinking":{"type":"enabled","budget_tokens":2000}})", "on"},
      {R"({"thinking_token_budget":0})", "off"},
      {R"({"reasoning_effort":"x\r\nInjected: 1"})", ""},
  };
  for (const auto& [body, choice] : cases)
    EXPECT_EQ(Read("/v1/chat/completions", body).view.client_reasoning, choice) << body;
}

TEST(Form, FindsTheModelFieldAndNotAFilesContent) {
  const std::string body =
      "--b\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\nauto\r\n"
      "--b\r\nContent-Disposition: form-data; name=\"file\"; "
      "filename=\"model\"\r\n\r\nname=\"model\"\r\n\r\nx\r\n--b--\r\n";
  EXPECT_EQ(find_form_fields("multipart/form-data; boundary=\"b\"", body, "model").back(), "auto");
  EXPECT_TRUE(find_form_fields("text/plain", body, "model").empty());
}

TEST(Stream, PassesWholeEventsAtOnceWhereverItIsCut) {
  Random random(4);
  const char* const line_ends[] = {"\n", "\r\n", "\r"};
  for (int round = 0; round < 3000; ++round) {
    const std::string end = pick(random, line_ends);
    const auto event = [&](std::string_view text) { return join(split(text, '\n'), end).append(end).append(end); };
    const std::string start =
        event(": keep-alive") + event(R"(data: {"choices":[{"delta":{"content":"é\"usage\":{"}}],"usage":null})");
    const std::string usage =
        event("data:{\"choices\":[],\ndata: \"usage\":{\"prompt_tokens\":3,\"completion_tokens\":4}}");
    const std::string all = concat(start, usage, event("data: [DONE]"));
    const bool hide = random.below(2) == 0;

    StreamReader reader(Api::kChat, hide);
    std::string out;
    for (size_t at = 0; at < all.size();) {
      const size_t size = std::min(all.size() - at, 1 + random.below(round % 2 == 0 ? 3 : 80));
      reader.pass(std::string_view(all).substr(at, size), out);
      at += size;
      ASSERT_TRUE(out.empty() || out.back() == '\n' || out.back() == '\r');
      ASSERT_TRUE(at < start.size() || out.starts_with(start));
    }
    ASSERT_TRUE(reader.finish(true, out));
    ASSERT_EQ(out, hide ? start + event("data: [DONE]") : all);
    ASSERT_EQ(reader.facts().usage.output, 4);
  }
}

TEST(Stream, KnowsWhetherItWasComplete) {
  const struct {
    Api api;
    const char* bytes;
    bool orderly, complete;
  } cases[] = {
      {Api::kChat, "data: {}\n\n", true, false},
      {Api::kChat, "data: {}\n\ndata: [DONE]", true, true},
      {Api::kChat, "data: [DONE]\n\n", false, true},
      {Api::kChat, "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n", true, true},
      {Api::kChat, "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n", false, false},
      {Api::kResponses, "data: {\"type\":\"response.created\"}\n\n", true, false},
      {Api::kResponses, "data: {\"type\":\"response.incomplete\"}\n\n", true, true},
      {Api::kMessages, "event: message_delta\ndata: {\"type\":\"message_delta\"}\n\n", true, false},
      {Api::kMessages, "event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n", true, true},
  };
  for (const auto& c : cases) {
    StreamReader reader(c.api, false);
    std::string out;
    reader.pass(c.bytes, out);
    EXPECT_EQ(reader.finish(c.orderly, out), c.complete) << c.bytes;
    EXPECT_EQ(out, c.bytes);
  }
}

TEST(Reply, ContentIsReadAlikeOnEveryApiWholeOrStreamed) {
  const auto events = [](std::initializer_list<std::string_view> data) {
    std::string stream;
    for (const std::string_view one : data) append(stream, "data: ", one, "\n\n");
    return stream;
  };
  const std::tuple<Api, bool, std::string> replies[] = {
      {Api::kChat, false,
       R"({"choices":[{"message":{"content":"Hi","reasoning_content":"Hm","tool_calls":[{"function":{"name":"f","arguments":"{}"}}]},"finish_reason":"length"}]})"},
      {Api::kChat, true,
       events(
           {R"({"choices":[{"delta":{"reasoning":"Hm","content":"H"}},{"index":1,"delta":{"content":"no"}}]})",
            R"({"choices":[{"delta":{"content":"i","tool_calls":[{"index":0,"function":{"name":"f","arguments":"{"}}]}}]})",
            R"({"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]},"finish_reason":"length"}]})",
            "[DONE]"})},
      {Api::kResponses, false,
       R"({"status":"incomplete","error":null,"output":[{"type":"reasoning","content":[{"text":"Hm"}]},{"type":"message","content":[{"text":"Hi"}]},{"type":"function_call","name":"f","arguments":"{}"}]})"},
      {Api::kResponses, true,
       events({R"({"type":"response.reasoning_text.delta","delta":"Hm"})",
               R"({"type":"response.output_text.delta","delta":"Hi"})",
               R"({"type":"response.output_item.done","item":{"type":"message","content":[{"text":"Hi"}]}})",
               R"({"type":"response.output_item.done","item":{"type":"function_call","name":"f","arguments":"{}"}})",
               R"({"type":"response.incomplete","response":{"status":"incomplete"}})"})},
      {Api::kMessages, false,
       R"({"stop_reason":"max_tokens","content":[{"thinking":"Hm"},{"text":"Hi"},{"type":"tool_use","name":"f","input":{}}]})"},
      {Api::kMessages, true,
       events({R"({"delta":{"thinking":"Hm"}})", R"({"delta":{"text":"Hi"}})",
               R"({"content_block":{"type":"tool_use","name":"f"}})", R"({"delta":{"partial_json":"{}"}})",
               R"({"delta":{"stop_reason":"max_tokens"}})"})}};
  for (const auto& [api, is_stream, bytes] : replies) {
    ReplyContent content;
    read_content(api, bytes, is_stream, content);
    ASSERT_EQ(content.tool_calls.size(), 1) << bytes;
    EXPECT_EQ(concat(content.thinking, content.text, content.tool_calls[0].name, content.tool_calls[0].arguments),
              "HmHif{}")
        << bytes;
    EXPECT_TRUE(content.was_cut_off && !content.has_error) << bytes;
  }
}

TEST(Reply, UsageIsReadAtAnySize) {
  for (const size_t size : {1U, 1'000'000U}) {
    const ReplyFacts facts = read_reply(
        Api::kResponses,
        concat(
            R"({"id":"resp_1","output":")", std::string(size, 'x'),
            R"(","usage":{"input_tokens":5,"input_tokens_details":{"cached_tokens":2},"output_tokens":-1},"user":null})"));
    EXPECT_EQ(facts.response_id, "resp_1");
    EXPECT_EQ(facts.usage.input, 5);
    EXPECT_EQ(facts.usage.cached, 2);
    EXPECT_EQ(facts.usage.output, std::nullopt);
  }
  EXPECT_EQ(read_reply(Api::kMessages, R"({"usage":{"input_tokens":5,"cache_read_input_tokens":20}})").usage.input, 25);
}

}  // namespace
}  // namespace reckon::api
