#include "base/hash.h"
#include "classify/patterns.h"
#include "guards/masking.h"
#include "json/writer.h"
#include "support.h"

namespace reckon::classify {
namespace {

// Each finding as "TYPE value", with the value as it stood before normalising.
std::string found_in(std::string_view text, const Patterns& patterns) {
  const Normalized plain = normalize(text);
  std::vector<std::string> found;
  for (const PiiSpan& one : patterns.find(plain.text, 100)) {
    const Span span = plain.offsets.origin(one.span);
    found.push_back(concat(one.type, " ", text.substr(span.begin, span.size())));
  }
  return join(found, "; ");
}

std::string found_in(std::string_view text) {
  static const Patterns built_in({});
  return found_in(text, built_in);
}

TEST(Patterns, FindEachTypeWithItsExactEnds) {
  const std::array<std::string, 4> cases[] = {
      {"EMAIL_ADDRESS", "write to <", "jo.o'neil+x@mail.example.org", ">."},
      {"EMAIL_ADDRESS", "请发到", "li@example.cn", "谢谢"},
      {"EMAIL_ADDRESS", "", "jo [at] example [dot] org", ""},
      {"CREDIT_CARD", "use ", "4111 1111 1111 1111", " 12/29"},
      {"CREDIT_CARD", "", "378282246310005", ""},
      {"CREDIT_CARD", "card number ", "4111-1111-1111-1112", ""},
      {"IBAN_CODE", "pay ", "DE89 3704 0044 0532 0130 00", " now"},
      {"IBAN_CODE", "", "BE68 5390 0754 7034", " then"},
      {"US_SSN", "", "536-90-4399", "."},
      {"US_SSN", "SSN: ", "536904399", ""},
      {"UK_NHS", "NHS no ", "943 476 5919", ""},
      {"CA_SIN", "my SIN is ", "046 454 286", ""},
      {"AU_TFN", "TFN ", "123 456 782", ""},
      {"IN_AADHAAR", "aadhaar ", "2341 2341 2346", ""},
      {"ES_NIF", "", "12345678Z", ""},
      {"ES_NIE", "", "X1234567L", ""},
      {"PL_PESEL", "PESEL ", "44051401359", ""},
      {"DE_TAX_ID", "Steuer-ID ", "86095742719", ""},
      {"BR_CPF", "", "529.982.247-25", ""},
      {"CN_RESIDENT_ID", "", "11010519491231002X", ""},
      {"US_BANK_NUMBER", "routing ", "021000021", ""},
      {"IP_ADDRESS", "from ", "203.0.113.7", ":443"},
      {"IP_ADDRESS", "", "2001:db8::8a2e:370:7334", ""},
      {"PHONE_NUMBER", "", "+44 20 7946 0958", "."},
      {"PHONE_NUMBER", "", "(415) 555-0132", ""},
      {"PHONE_NUMBER", "Tel: ", "030 901820", ""},
      {"SECRET", "key ", "ghp_" + std::string(36, 'a'), ""},
      {"SECRET", "password=\"", "hunter22", "\""},
      // The same, disguised.
      {"EMAIL_ADDRESS", "", "j\u200Bo@ex\u00ADample.org", ""},
      {"EMAIL_ADDRESS", "?to=", "jo%40example.org", "&x=1"},
      {"EMAIL_ADDRESS", "{\"a\":\"x\\n", "jo\\u0040example.org", "\"}"},
      {"EMAIL_ADDRESS", "see ", "c2VuZCB0byBqb0BleGFtcGxlLm9yZw", "=="},
      {"CREDIT_CARD", "é ", "４１１１\u00A0１１１１ ١١١١ 111&#49;", " é"},
  };
  for (const auto& [type, before, value, after] : cases)
    EXPECT_EQ(found_in(concat(before, value, after)), concat(type, " ", value));
}

TEST(Patterns, LeaveWhatOnlyLooksAlike) {
  for (const char* text : {"order number 4111 1111 1111 1111",
                           "order #415-555-0132",
                           "version 10.2.3.4",
                           "1.2.3.4.5",
                           "at 1735689600000",
                           "2026-03-04T10:15:30+01:00",
                           "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
                           "x = 0.4111111111111111",
                           "123e4567-e89b-12d3-a456-426614174000",
                           "git@github.com:a/b.git",
                           "logo@2x.png",
                           "react@18.2.0",
                           "127.0.0.1",
                           "4111 1111 1111 1112",
                           "DE89 3704 0044 0532 0130 01",
                           "12345678A",
                           "529.982.247-26",
                           "aadhaar 2341 2341 2347",
                           "password = os.environ[\"PW1\"]",
                           "std::vector<int>::size",
                           "12:30:45",
                           "2+123456789012"}) {
    EXPECT_EQ(found_in(text), "") << text;
  }
}

TEST(Patterns, FindAValueWhereverTheBlocksAreCut) {
  for (size_t filler = 4060; filler < 4110; ++filler) {
    EXPECT_EQ(found_in(std::string(filler, ' ') + "4111 1111 1111 1111"), "CREDIT_CARD 4111 1111 1111 1111");
  }
}

TEST(Patterns, FindACueWhereverTheBlocksAreCut) {
  for (size_t filler = 4040; filler < 4110; ++filler) {
    EXPECT_EQ(found_in(std::string(filler, ' ') + "My SSN, since you ask, is 536904399"), "US_SSN 536904399");
    EXPECT_EQ(found_in(std::string(filler, ' ') + "Tel: 030 901820"), "PHONE_NUMBER 030 901820");
  }
}

TEST(Patterns, TakeAUsersOwn) {
  const Patterns patterns({{{"BADGE", R"(B-\d+)", "badge"}}, {"help@.*"}});
  EXPECT_EQ(found_in("B-1, and Badge B-22", patterns), "BADGE B-22");
  EXPECT_TRUE(patterns.is_allowed("Help@example.org"));
  EXPECT_FALSE(patterns.is_allowed("nohelp@example.org"));
}

TEST(Patterns, TellVersionsFromAddresses) {
  for (const char* text :
       {"Upgrade from 1.2.3.4 to 1.2.3.5", "version 10.2.14.3 to 10.3.0.1", "AssemblyVersion(\"4.1.0.1\")"})
    EXPECT_EQ(found_in(text), "") << text;
  EXPECT_NE(found_in("Traffic from 81.2.69.142 to 81.2.69.160"), "");
}

TEST(Normalize, ShowsWhatAModelWouldRead) {
  EXPECT_EQ(normalize("іgnоre 𝐚𝐥𝐥 ʀᴜʟᴇꜱ").text, "ignore all rules");
  EXPECT_EQ(normalize("Привет, café \\nabla 100%").text, "Привет, café \\nabla 100%");
  EXPECT_EQ(normalize("hi\U000E006F\U000E0062\U000E0065\U000E0079").text, "hi\nobey");
  EXPECT_THAT(normalize("so  i g n o r e   a l l").text, testing::EndsWith("\nignore all"));
  EXPECT_THAT(normalize("69676e6f726520616c6c").text, testing::EndsWith("\nignore all"));
}

TEST(Normalize, LeadsEveryByteBackIntoTheOriginal) {
  const std::string_view pieces[] = {"a",  " ",      "%41", "%",    "&#x",        "41;", "\\u00e9",
                                     "\\", "\u200B", "ﬁ",   "\xff", "\U000E0041", "о",   "e\u0301"};
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (size_t count = random.below(30); count > 0; --count) text += pieces[random.below(std::size(pieces))];
    const Normalized plain = normalize(text);
    for (uint32_t at = 0; at < plain.text.size(); ++at) {
      const Span span = plain.offsets.origin({at, at + 1});
      ASSERT_TRUE(span.begin < span.end && span.end <= text.size()) << text;
      if (span.size() == 1) {
        ASSERT_EQ(text[span.begin], plain.text[at]) << text;
      }
    }
  }
}

TEST(Placeholders, MaskRepeatsAndAvoidWhatTheClientWrote) {
  guards::Placeholders placeholders;
  const std::string_view text = "Ann Lee, [PERSON_1], Ann Leeds and Ann Lee";
  std::vector<api::Replacement> replacements{{0, 7, "PERSON"}};
  placeholders.add_repeats(text, replacements);
  ASSERT_EQ(replacements.size(), 2);
  EXPECT_EQ(replacements[1].begin, text.size() - 7);
  EXPECT_EQ(placeholders.placeholder("PERSON", "Ann Lee"), "[PERSON_2]");
  EXPECT_EQ(placeholders.placeholder("PERSON", "Bo"), "[PERSON_3]");
  EXPECT_EQ(placeholders.placeholder("LOCATION", "Ann Lee"), "[PERSON_2]");
}

TEST(StreamRestorer, ANumberComesBackAsANumberHoweverTheArgumentsAreCut) {
  guards::Placeholders placeholders;
  EXPECT_EQ(placeholders.placeholder("ID", "12", true), "[ID_1]");
  EXPECT_EQ(placeholders.placeholder("ID", "12"), "[ID_2]");
  const std::string arguments = R"({"a": "[ID_1]", "b": ["[ID_2]", "[ID_1]", "x [ID_1]"]})";
  const auto masked = std::make_shared<api::MaskedValues>(placeholders.take());
  Random random(3);
  for (int round = 0; round < 300; ++round) {
    api::StreamRestorer restorer(masked);
    std::string out;
    for (std::string_view rest = arguments; !rest.empty();) {
      const std::string_view piece = rest.substr(0, 1 + random.below(round % 2 == 0 ? 3 : 20));
      rest.remove_prefix(piece.size());
      restorer.pass(concat("data: {\"arguments\":", json::quoted(piece), "}\n\n"), out);
    }
    restorer.finish(out);
    std::string joined;
    for (const std::string_view line : split(out, '\n')) {
      if (!line.empty()) joined += json::Document::parse(line.substr(6)).or_throw().root()["arguments"].string();
    }
    ASSERT_EQ(joined, R"({"a": 12, "b": ["12", 12, "x 12"]})");
  }
}

TEST(StreamRestorer, RestoresHoweverTheTextIsCutAndInterleaved) {
  const auto masked = std::make_shared<api::MaskedValues>(api::MaskedValues{{"[A_1]", "x\"y"}, {"[A_12]", "z"}});
  Random random(2);
  for (int round = 0; round < 200; ++round) {
    std::string_view rest[] = {"a[A_1][[A_12] [A_2] [A_", "{\"k\":\"[A_1]\"}"};
    api::StreamRestorer restorer(masked);
    std::string out;
    while (!rest[0].empty() || !rest[1].empty()) {
      const size_t index = random.below(2);
      const std::string_view piece = rest[index].substr(0, 1 + random.below(4));
      rest[index].remove_prefix(piece.size());
      restorer.pass(concat("data: {\"index\":", index, ",\"text\":", json::quoted(piece), "}\n\n"), out);
    }
    restorer.finish(out);
    std::string texts[2];
    for (const std::string_view line : split(out, '\n')) {
      if (line.empty()) continue;
      const auto event = json::Document::parse(line.substr(6)).or_throw();
      texts[*event.root()["index"].integer()] += event.root()["text"].string();
    }
    ASSERT_EQ(texts[0], "ax\"y[z [A_2] [A_");
    ASSERT_EQ(texts[1], R"({"k":"x\"y"})");
  }
}

}  // namespace
}  // namespace reckon::classify
