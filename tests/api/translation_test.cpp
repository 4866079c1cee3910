#include <gmock/gmock.h>

#include "api/reply.h"
#include "api/translate/reply_translator.h"
#include "base/hash.h"

namespace reckon::api {
namespace {

using testing::ElementsAre;
using Lines = std::vector<std::string>;

std::string chunk(std::string_view delta, std::string_view finish = "null") {
  return concat(R"(data: {"choices":[{"delta":)", delta, R"(,"finish_reason":)", finish, "}]}\n\n");
}

std::string text(std::string_view field, std::string_view piece) {
  return chunk(concat("{\"", field, "\":", json::quoted(piece), "}"));
}

std::string call(size_t index, std::string_view id, std::string_view name, std::string_view arguments) {
  return chunk(concat(R"({"tool_calls":[{"index":)", index, R"(,"id":)", json::quoted(id), R"(,"function":{"name":)",
                      json::quoted(name), R"(,"arguments":)", json::quoted(arguments), "}}]}"));
}

constexpr std::string_view kDone = "data: [DONE]\n\n";

std::string translated(Api from, Api to, const std::vector<std::string_view>& pieces) {
  ReplyTranslator translator(from, {.api = to, .streams = true});
  for (const std::string_view piece : pieces) translator.read_stream(piece);
  translator.end_stream();
  return translator.reply().take_output();
}

template <class Visit>
void for_each_event(std::string_view stream, Visit visit) {
  EventFramer framer;
  framer.add(stream);
  while (const auto frame = framer.next()) {
    std::string joined;
    const json::Document document = json::Document::parse(event_data(frame->bytes, joined).value_or("")).or_throw();
    const std::string type = document.root()["type"].string();
    EXPECT_TRUE(frame->bytes.starts_with(concat("event: ", type, '\n')));
    visit(type, document.root());
  }
}

// Reads a stream as strictly as Claude Code does. Each line is a block's kind and content, and the last is the stop
// reason.
Lines read_as_messages(std::string_view stream) {
  Lines blocks;
  Lines outline;
  std::string kind;
  for_each_event(stream, [&](const std::string& type, json::Value event) {
    if (type == "content_block_start") {
      EXPECT_EQ(std::exchange(kind, event["content_block"]["type"].string()), "");
      blocks.push_back(concat(kind == "tool_use" ? event["content_block"]["name"].string() : kind, ' '));
    }
    if (type.starts_with("content_block")) {
      ASSERT_NE(kind, "");
      EXPECT_EQ(event["index"].integer(), blocks.size() - 1);
      const json::Value piece = event["delta"][kind == "tool_use" ? "partial_json" : kind];
      EXPECT_TRUE(type != "content_block_delta" || piece.is_string() ||
                  (kind == "thinking" && event["delta"]["signature"].is_set()));
      blocks.back() += piece.string();
    } else {
      EXPECT_EQ(kind, "");
      outline.push_back(type);
    }
    if (type == "content_block_stop") kind.clear();
    if (type == "message_delta") blocks.push_back(event["delta"]["stop_reason"].string());
  });
  EXPECT_THAT(outline, ElementsAre("message_start", "message_delta", "message_stop"));
  return blocks;
}

// The same lines from the finished items, which is all that Codex reads. They must equal their deltas.
Lines read_as_responses(std::string_view stream) {
  Lines items;
  std::string deltas;
  std::string open_id;
  int64_t number = 0;
  for_each_event(stream, [&](const std::string& type, json::Value event) {
    EXPECT_EQ(event["sequence_number"].integer(), number++);
    const json::Value item = event["item"];
    if (type == "response.output_item.added") open_id = item["id"].string();
    if (event["output_index"].exists()) {
      EXPECT_EQ(event["output_index"].integer(), items.size());
      EXPECT_EQ((item.exists() ? item["id"] : event["item_id"]).string(), open_id);
    }
    deltas += event["delta"].string();
    if (type == "response.completed") {
      EXPECT_EQ(event["response"]["output"].size(), items.size());
      items.emplace_back("completed");
    }
    if (type != "response.output_item.done") return;
    const std::string content = (item["name"].exists() ? item["arguments"] : item["content"].at(0)["text"]).string();
    EXPECT_EQ(std::exchange(deltas, ""), content);
    const std::string kind = item["type"].equals("message") ? "text" : "thinking";
    items.push_back(concat(item["name"].exists() ? item["name"].string() : kind, ' ', content));
  });
  return items;
}

void expect_blocks(const std::vector<std::string_view>& pieces, Lines blocks, std::string_view stop_reason) {
  blocks.emplace_back(stop_reason);
  EXPECT_EQ(read_as_messages(translated(Api::kChat, Api::kMessages, pieces)), blocks);
  blocks.back() = "completed";
  EXPECT_EQ(read_as_responses(translated(Api::kChat, Api::kResponses, pieces)), blocks);
}

TEST(Translation, OneChunkMayHoldEverything) {
  const std::string all =
      chunk(R"({"reasoning_content":"a","content":"b","tool_calls":[)"
            R"({"index":0,"function":{"name":"f","arguments":"{}"}},{"index":1,"function":{"name":"g"}}]})",
            "\"stop\"");
  expect_blocks({all}, {"thinking a", "text b", "f {}", "g {}"}, "tool_use");
}

TEST(Translation, AStreamWithoutAFinishReasonOrContentStillEndsItsBlocks) {
  expect_blocks({text("content", "a"), kDone}, {"text a"}, "end_turn");
  expect_blocks({text("content", ""), text("reasoning", ""), kDone}, {"text "}, "end_turn");
}

TEST(Translation, TextAfterACallGetsABlockOfItsOwn) {
  expect_blocks({text("content", "a"), call(0, "x", "f", "{"), text("content", "b"), call(0, "", "", "}"),
                 text("reasoning", "c"), kDone},
                {"text a", "f {}", "text b", "thinking c"}, "tool_use");
}

TEST(Translation, ACallWhoseFirstPieceHasNoNameIsKept) {
  expect_blocks({call(0, "x", "", R"({"a")"), call(0, "", "f", ":1}"), kDone}, {R"(f {"a":1})"}, "tool_use");
}

TEST(Translation, CallsThatShareAnIndexAreToldApartByTheirIds) {
  expect_blocks({call(0, "x", "f", "{}"), call(0, "y", "f", "{}"), kDone}, {"f {}", "f {}"}, "tool_use");
}

TEST(Translation, ACallThatIsCutOffIsNotOneToRun) {
  const std::string stream = call(0, "x", "f", R"({"a":)") + chunk("{}", "\"length\"");
  EXPECT_EQ(read_as_messages(translated(Api::kChat, Api::kMessages, {stream})).back(), "max_tokens");
  EXPECT_THAT(translated(Api::kChat, Api::kResponses, {stream}), testing::HasSubstr("event: response.incomplete"));
}

TEST(Translation, AStreamThatStopsShortDoesNotEnd) {
  EXPECT_THAT(translated(Api::kChat, Api::kMessages, {text("content", "a")}), Not(testing::HasSubstr("message_delta")));
}

// Thinking, text, and calls whose pieces are mixed.
std::string random_stream(Random& random, Lines& blocks) {
  std::string stream;
  for (const auto& [field, kind] : {std::pair{"reasoning", "thinking "}, {"content", "text "}}) {
    blocks.emplace_back(kind);
    for (size_t pieces = 1 + random.below(3); pieces > 0; --pieces) {
      const std::string piece = concat("é\"\n", random.below(100));
      stream += text(field, piece);
      blocks.back() += piece;
    }
  }
  Lines unsent(1 + random.below(3));
  for (size_t i = 0; i < unsent.size(); ++i) {
    unsent[i] = concat(R"({"n":{"m":"})", random.below(100), "\"}}");
    stream += call(i, concat("id", i), concat('f', i), "");
    blocks.push_back(concat('f', i, ' ', unsent[i]));
  }
  while (!join(unsent, "").empty()) {
    const size_t i = random.below(unsent.size());
    const size_t length = 1 + random.below(12);
    if (!unsent[i].empty()) stream += call(i, "", "", unsent[i].substr(0, length));
    unsent[i].erase(0, length);
  }
  return concat(stream, chunk("{}", "\"tool_calls\""), kDone);
}

TEST(Translation, GivesTheSameBlocksWhereverTheStreamIsSplit) {
  for (uint64_t seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Lines blocks;
    const std::string chat = random_stream(random, blocks);
    const std::string messages = translated(Api::kChat, Api::kMessages, {chat});
    const auto bytes_of = [](const std::string& stream) {
      std::vector<std::string_view> bytes;
      for (const char& byte : stream) bytes.emplace_back(&byte, 1);
      return bytes;
    };
    expect_blocks(bytes_of(chat), blocks, "tool_use");
    for (size_t at = seed; at < chat.size(); at += 80)
      expect_blocks({std::string_view(chat).substr(0, at), std::string_view(chat).substr(at)}, blocks, "tool_use");
    expect_blocks({translated(Api::kMessages, Api::kChat, bytes_of(messages))}, blocks, "tool_use");
  }
}

}  // namespace
}  // namespace reckon::api
