#include "base/address.h"
#include "base/budget.h"
#include "base/lru.h"
#include "base/text_file.h"
#include "store/safetensors.h"
#include "support.h"

namespace reckon {
namespace {

using namespace std::string_literals;

TEST(Url, AcceptsWhatPeopleWrite) {
  const std::pair<const char*, const char*> cases[] = {
      {"http://10.0.0.1:8000", "http://10.0.0.1:8000"},
      {"HTTP://Host:8000/v1/", "http://host:8000"},
      {"localhost:8000", "http://localhost:8000"},
      {"https://llm.example.com/team/v1", "https://llm.example.com/team"},
      {"http://[::1]:8000/", "http://[::1]:8000"},
      {"http://[::1]", "http://[::1]"}};
  for (const auto& [typed, wanted] : cases) EXPECT_EQ(parse_url(typed)->text(), wanted);
  for (const char* bad :
       {"", "ftp://h", "http://", "http://h:99999", "http://h:0", "h", "http://a b", "http://h/a?b"}) {
    EXPECT_FALSE(parse_url(bad)) << bad;
  }
  EXPECT_THAT(parse_url("http://me:hunter2@h").error().line(), AllOf(HasSubstr("api_key"), Not(HasSubstr("hunter2"))));
}

TEST(HostPort, HasShortForms) {
  EXPECT_EQ(parse_host_port("9000")->text(), "127.0.0.1:9000");
  EXPECT_EQ(parse_host_port(":9000")->text(), "0.0.0.0:9000");
  EXPECT_EQ(parse_host_port("[::]:9000")->host, "::");
  EXPECT_FALSE(parse_host_port("localhost"));
}

TEST(Text, SuggestsOnlyCloseNames) {
  const std::vector<std::string> keys = {"listen", "models", "reasoning"};
  EXPECT_EQ(nearest("lsiten", keys), "listen");
  EXPECT_EQ(nearest("Model", keys), "models");
  EXPECT_EQ(nearest("colour", keys), std::nullopt);
}

TEST(Text, QuotesHostileTextHarmlessly) {
  EXPECT_EQ(quote("a\nb\x1b\xff"), "\"a?b?\uFFFD\"");
  EXPECT_EQ(quote(std::string(5000, 'x')), "\"" + std::string(120, 'x') + "...\"");
}

TEST(TextFile, ReadsEveryUsualEncodingAlike) {
  TempFolder folder;
  for (const std::string& bytes : {"é\nb\n"s, "\xEF\xBB\xBFé\r\nb\r\n"s, "é\rb\r"s, "\xE9\nb\n"s,
                                   "\xFF\xFE\xE9\0\r\0\n\0b\0\n\0"s, "\xFE\xFF\0\xE9\0\n\0b\0\n"s}) {
    EXPECT_EQ(read_text_file(folder.write("f", bytes), 100), "é\nb\n");
  }
  EXPECT_THAT(failure_of([&] { read_text_file(folder.write("f", "12345"), 4); }), HasSubstr("larger than 4 bytes"));
  EXPECT_THAT(failure_of([&] { read_text_file(folder.write("f", "\3757zXZ\0junk"s), 99); }), HasSubstr("damaged"));
}

TEST(TextFile, GuessesNoEncodingForAProgramsFile) {
  TempFolder folder;
  for (const std::string& bytes : {"é\nb\n"s, "\xEF\xBB\xBFé\r\nb\r\n"s})
    EXPECT_EQ(read_utf8_file(folder.write("f", bytes), 100), "é\nb\n");
  for (const std::string& bytes : {"\xE9\nb\n"s, "\xFF\xFE{\0}\0"s, "{\0}\0"s, "\3757zXZ\0"s})
    EXPECT_THAT(failure_of([&] { read_utf8_file(folder.write("f", bytes), 100); }), HasSubstr("not UTF-8 text"));
}

TEST(TenantLru, KeepsTenantsApartAndForgetsTheOldest) {
  TenantLru<int> memory(2);
  const auto key = [&](uint32_t tenant, const char* text) { return memory.key(SaltedTenant(TenantId{tenant}), text); };
  memory.put(key(1, "a"), 1);
  EXPECT_EQ(memory.find(key(2, "a")), std::nullopt);
  memory.put(key(1, "b"), 2);
  EXPECT_EQ(memory.find(key(1, "a")), 1);
  memory.put(key(1, "c"), 3);
  EXPECT_EQ(memory.find(key(1, "b")), std::nullopt);
  EXPECT_EQ(memory.find(key(1, "a")), 1);
}

TEST(ByteBudget, RefusesGrowthPastTheLimitAndTakesClaimsBack) {
  ByteBudget budget;
  budget.set_limit(100);
  ByteClaim first(budget);
  EXPECT_TRUE(first.resize(60));
  {
    ByteClaim second(budget);
    EXPECT_FALSE(second.resize(41));
    EXPECT_TRUE(second.resize(40));
  }
  budget.set_limit(10);
  EXPECT_TRUE(first.resize(50));
  EXPECT_EQ(budget.used(), 50);
}

TEST(TensorFile, ChecksItsKindVersionAndContent) {
  TempFolder folder;
  const std::string path = folder.path() + "/m";
  store::TensorFileWriter writer("thing", 2);
  const std::vector<float> values{1.5F, -2};
  writer.add("w", {2}, values);
  writer.save(path);
  EXPECT_THAT(store::TensorFile(path).floats("w", {2}).floats(), ElementsAre(1.5F, -2));
  EXPECT_EQ(failure_of([&] { store::TensorFile(path).require_format("thing", 3); }), "nothing failed");
  EXPECT_THAT(failure_of([&] { store::TensorFile(path).require_format("thing", 1); }), HasSubstr("upgrade Reckon"));
  EXPECT_THAT(failure_of([&] { store::TensorFile(path).require_format("other", 2); }), HasSubstr("not a other file"));

  std::string bytes = read_file(path, 4096);
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(store::TensorFile(folder.write("cut", bytes.substr(0, size))), Failure) << size;
  }
  bytes.back() ^= 1;
  EXPECT_THAT(failure_of([&] { store::TensorFile(folder.write("m", bytes)).require_format("thing", 2); }),
              HasSubstr("checksum"));
}

}  // namespace
}  // namespace reckon
