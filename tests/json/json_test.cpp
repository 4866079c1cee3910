// simdjson is the independent parser here. tests/e2e compares with Python's, where the two differ.
#include <simdjson.h>

#include <map>

#include "json/splice.h"
#include "json/writer.h"
#include "support.h"

namespace reckon::json {
namespace {

std::string random_value(Random& random, int depth, bool object = false) {
  static const char* const scalars[] = {
      "0",         "-12",  "1.50",  "2e-3",           "true",
      "false",     "null", R"("")", R"("é\n\"\\\/")", R"("\ud83d\ude00 is longer than sixteen bytes \u00e9")",
      "\"日本語\""};
  static const char* const keys[] = {R"("a")", R"("b")", R"("\u0061")", R"("c")", R"("")"};
  static const char* const spaces[] = {"", "", " ", "\n\t"};
  if (!object && (depth == 0 || random.below(2) == 0)) return pick(random, scalars);
  object = object || random.below(3) > 0;
  std::string text = object ? "{" : "[";
  for (size_t i = 0, count = random.below(5); i < count; ++i) {
    append(text, i > 0 ? "," : "", pick(random, spaces));
    if (object) append(text, pick(random, keys), pick(random, spaces), ":");
    append(text, random_value(random, depth - 1), pick(random, spaces));
  }
  return text + (object ? "}" : "]");
}

// A document as its reader sees it: the last of equal keys counts.
struct Tree {
  std::string leaf;  // Empty for an object.
  std::map<std::string, Tree> members;
  bool operator==(const Tree&) const = default;
};

Tree tree_of(simdjson::dom::element value) {
  Tree tree;
  if (value.is_object()) {
    for (const auto member : simdjson::dom::object(value))
      tree.members[std::string(member.key)] = tree_of(member.value);
  } else if (value.is_array()) {
    tree.leaf = "array";
    for (const auto item : simdjson::dom::array(value)) tree.members[concat(tree.members.size())] = tree_of(item);
  } else if (value.is_string()) {
    tree.leaf = concat("\"", std::string_view(value));
  } else {
    tree.leaf = value.is_number() ? concat(static_cast<double>(value) + 0.0) : simdjson::minify(value);
  }
  return tree;
}

Tree tree_of(Value value) {
  Tree tree;
  for (const Member member : value.members()) tree.members[member.key.string()] = tree_of(value[member.key.string()]);
  for (const Value item : value.items()) tree.members[concat(tree.members.size())] = tree_of(item);
  if (!value.is_object()) tree.leaf = value.is_array() ? "array" : value.raw();
  if (value.is_string()) tree.leaf = "\"" + value.string();
  if (value.number()) tree.leaf = concat(*value.number() + 0.0);
  return tree;
}

std::optional<Tree> independent_tree(const std::string& text) {
  static simdjson::dom::parser parser;
  simdjson::dom::element root;
  return parser.parse(text).get(root) == simdjson::SUCCESS ? std::optional(tree_of(root)) : std::nullopt;
}

TEST(Scanner, AgreesWithAnotherParserOnDamagedDocuments) {
  Random random(1);
  const std::string_view damage = "{}[]\",:\\ 0.-xn\x01\xC3\xFF";
  size_t accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string text = random_value(random, 3, true);
    for (size_t edits = random.below(3); edits > 0 && !text.empty(); --edits) {
      text.replace(random.below(text.size()), random.below(2), random.below(2), damage[random.below(damage.size())]);
    }
    const auto ours = Document::parse(text);
    const auto theirs = independent_tree(text);
    if (ours && !theirs && text.find("\\u") != std::string::npos) continue;  // Perhaps a lone surrogate.
    ASSERT_EQ(static_cast<bool>(ours), theirs.has_value()) << text;
    if (!ours) continue;
    ASSERT_EQ(tree_of(ours->root()), *theirs) << text;
    ++accepted;
  }
  EXPECT_GT(accepted, 5000);
  EXPECT_LT(accepted, 15'000);
}

TEST(Scanner, FindsTheEndOfAStringThatIsFullOfEscapes) {
  Random random(2);
  const char* const pieces[] = {R"(\n)", R"(\")", R"(\\)", R"(\t)", "n", "n", "a", "é", "plain words"};
  const char* const endings[] = {R"("])", R"(", "\n"])", R"(\"])", R"(\x"])", "\n\"]"};
  for (int round = 0; round < 20'000; ++round) {
    std::string text = "[\"";
    for (size_t count = random.below(30); count > 0; --count) text += pick(random, pieces);
    append(text, pick(random, endings), std::string(random.below(20), ' '));
    const auto ours = Document::parse(text);
    ASSERT_EQ(ours ? std::optional(tree_of(ours->root())) : std::nullopt, independent_tree(text)) << text;
  }
}

TEST(Scanner, AcceptsWhatPythonAccepts) {
  const auto document = Document::parse(
      "\xEF\xBB\xBF"
      R"([NaN,-Infinity,1e999,123456789012345678901234567890,"\ud800x\udc00"])");
  ASSERT_TRUE(document);
  EXPECT_EQ(document->root().at(3).raw(), "123456789012345678901234567890");
  EXPECT_EQ(document->root().at(4).string(), "\uFFFDx\uFFFD");
  for (const char* bad : {"", "nan", "01", "1.", "[1,]", "{\"a\":1,}", "\"\t\"", "'a'", "{} {}", "\"\xC0\x80\""}) {
    EXPECT_FALSE(Document::parse(bad)) << bad;
  }
}

TEST(Scanner, NamesTheLimitThatItMeets) {
  EXPECT_TRUE(Document::parse("[[[1]]]", {.depth = 3, .values = 4}));
  EXPECT_THAT(Document::parse(std::string(100'000, '[')).error().line(), HasSubstr("limits.nesting"));
  EXPECT_THAT(Document::parse("[1,2,3,4]", {.values = 4}).error().line(), HasSubstr("limits.json_values"));
}

TEST(Splice, ChangesOnlyWhatItIsTold) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({})", R"({"k":{"t":false}})"},
      {R"( { "n" : 1.50 } )", R"( { "n" : 1.50,"k":{"t":false} } )"},
      {R"({"k":null,"z":1})", R"({"k":{"t":false},"z":1})"},
      {R"({"k":{ }})", R"({"k":{"t":false }})"},
      {R"({"k":{"a":"\ud800","t":null}})", R"({"k":{"a":"\ud800","t":false}})"},
      {R"({"k":{"t":1},"\u006b":{"b":2}})", R"({"\u006b":{"b":2,"t":false}})"}};
  for (const auto& [before, after] : cases) {
    const auto document = Document::parse(before);
    Splice splice(*document);
    splice.set("k.t", "false");
    EXPECT_EQ(splice.text(), after);
  }
}

TEST(Splice, MatchesTheSameEditsMadeToATree) {
  Random random(2);
  for (int round = 0; round < 10'000; ++round) {
    const std::string text = random_value(random, 3, true);
    const auto document = Document::parse(text);
    Tree wanted = *independent_tree(text);
    Splice splice(*document);
    for (const std::string outer : {"a", "b", "new"}) {
      const std::string inner = random.below(2) == 0 ? "a" : "c";
      const size_t edit = random.below(5);
      if (edit == 0) {
        splice.remove(outer);
        wanted.members.erase(outer);
      } else if (edit == 1) {
        splice.set(outer, "7");
        wanted.members[outer] = {"7"};
      } else if (edit == 2) {
        splice.remove(concat(outer, ".", inner));
        if (wanted.members.contains(outer)) wanted.members[outer].members.erase(inner);
      } else if (edit == 3) {
        splice.set(concat(outer, ".", inner), "7");
        if (!wanted.members[outer].leaf.empty()) wanted.members[outer] = {};
        wanted.members[outer].members[inner] = {"7"};
      }
    }
    ASSERT_EQ(independent_tree(splice.text()), wanted) << text << "\n" << splice.text();
  }
}

TEST(Writer, WritesOneValidLineFromAnyBytes) {
  Random random(3);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random.below(12), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random.next());
    const std::string line = Writer().begin_object().field(bytes, bytes).field("x", NAN).end_object().take();
    ASSERT_TRUE(independent_tree(line)) << line;
    ASSERT_EQ(line.find_first_of("\r\n"), std::string::npos);
  }
  EXPECT_EQ(json::quoted("é\"\u2028"), R"("é\"\u2028")");
}

}  // namespace
}  // namespace reckon::json
