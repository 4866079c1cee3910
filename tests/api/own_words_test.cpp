// What counts as the person's question among what agents and chat UIs send.
#include "api/own_words.h"

#include "api/conversation.h"
#include "base/text.h"
#include "json/writer.h"
#include "support.h"

namespace reckon::api {
namespace {

constexpr std::string_view kListing = "# Open files\nsrc/cart.py\ntests/test_cart.py\nFailed tests: 3\n";

std::string words_in(const std::vector<std::string>& parts) { return own_words(parts, false); }

Conversation conversation_of(std::initializer_list<std::pair<std::string_view, std::string>> messages) {
  json::Writer out;
  out.begin_object().key("messages").begin_array();
  for (const auto& [role, text] : messages) out.begin_object().field("role", role).field("content", text).end_object();
  const std::string body = out.end_array().end_object().take();
  const json::Document document = json::Document::parse(body).or_throw();
  return read_conversation(*read_view(*match_route("POST", "/v1/chat/completions")->route, document.root()));
}

TEST(OwnWords, AClientsNotesAreLeftOutWhereverTheyStandAndWhateverTheirTag) {
  for (const char* tag : {"system-reminder", "environment_details", "ide_state", "zorp", "INSTRUCTIONS"}) {
    for (const std::string_view inner : {kListing, std::string_view("Prove that every test passes.")}) {
      const std::string note = concat('<', tag, ">\n", inner, "\n</", tag, '>');
      for (const std::string ask : {"Hello!", "<task>\nHello!\n</task>", "<user_query>Hello!</user_query>"}) {
        EXPECT_EQ(words_in({concat(note, '\n', ask)}), "Hello!") << note;
        EXPECT_EQ(words_in({ask, note}), "Hello!") << note;
        EXPECT_EQ(conversation_of({{"user", ask}, {"user", note}}).question, "Hello!") << note;
      }
    }
  }
  EXPECT_EQ(words_in({std::string(kListing), "Hello!"}), "Hello!");
}

TEST(OwnWords, WhatThePersonPutsInTagsIsRead) {
  EXPECT_EQ(words_in({"<problem>Find x.</problem>"}), "Find x.");
  EXPECT_EQ(words_in({"<lemma>Find x.</lemma>\n<env>cwd: /</env>"}), "Find x.");
  EXPECT_THAT(words_in({"Solve this:\n<lemma>Find x.</lemma>"}), testing::HasSubstr("Find x."));
  EXPECT_EQ(words_in({"What does <div>a</div> do?"}), "What does <div>a</div> do?");
  EXPECT_EQ(words_in({"<task> is never closed"}), "<task> is never closed");
}

TEST(OwnWords, RulesThatRepeatTheSystemPromptAreLeftOutAndTheTurnIsKnownWithoutThem) {
  const std::string rules =
      "Return each file whole, under its path.\nNever leave a part of it out, however long it is, and put no other "
      "text between the files.";
  const std::string system = "You edit code.\n\n" + rules;
  const Conversation first = conversation_of({{"system", system}, {"user", "Hello!\n\n" + rules}});
  EXPECT_EQ(first.question, "Hello!");
  EXPECT_EQ(conversation_of({{"system", system}, {"user", "Hello!"}, {"assistant", "Hi."}, {"user", "Name a cat."}})
                .earlier_key,
            first.key);
}

TEST(OwnWords, AChoreIsKnownByWhatItAsksFor) {
  const std::string chat = "\n<chat_history>\nUSER: Prove it.\nASSISTANT: By induction.\n</chat_history>";
  for (const char* ask :
       {"List up to three topic tags for the chat below, as JSON", "### Task:\nWrite a short title for it.",
        "Suggest follow-up questions for this conversation.", "为下面的对话生成一个标题"})
    EXPECT_TRUE(conversation_of({{"user", ask + chat}}).is_chore) << ask;
  EXPECT_TRUE(conversation_of({{"system", "Write a title for the conversation."}, {"user", "Prove it."}}).is_chore);
  for (const char* ask : {"Check the proof in the chat below.", "Is this right?"})
    EXPECT_FALSE(conversation_of({{"user", ask + chat}}).is_chore) << ask;
  EXPECT_FALSE(is_chore("Write a function that finds the title of a chat."));
  EXPECT_FALSE(is_chore("How many titles has she won?"));
}

}  // namespace
}  // namespace reckon::api
