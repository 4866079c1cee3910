#include <re2/re2.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <set>
#include <sstream>

#include "base/text.h"
#include "config/yaml.h"

namespace reckon::config {

class TreeBuilder {
 public:
  TreeBuilder(const std::string& name, bool is_foreign)
      : file_(std::make_shared<std::string>(name)), is_foreign_(is_foreign) {}

  Node build(const YAML::Node& source, const std::string& path, int line, size_t depth = 0) {
    Node node;
    node.file_ = file_;
    node.path_ = path;
    node.line_ = line;
    // Aliases can make a small file endless.
    if (++nodes_ > kMostNodes || depth > kMostDepth) {
      node.path_.clear();
      node.reject(concat("it expands to over ", kMostNodes, " values or ", kMostDepth, " levels"), "check its aliases");
    }
    if (source.IsScalar()) {
      node.kind_ = Node::Kind::kText;
      node.text_ = text_for(source.Scalar());
      node.quoted_ = source.Tag() == "!";
    } else if (source.IsSequence()) {
      node.kind_ = Node::Kind::kList;
      for (const YAML::Node& item : source) {
        node.children_.push_back(
            build(item, concat(path, "[", node.children_.size(), "]"), item.Mark().line + 1, depth + 1));
      }
    } else if (source.IsMap()) {
      node.kind_ = Node::Kind::kMap;
      add_members(source, node, depth + 1);
    }
    return node;
  }

  Node build(json::Value source, const std::string& path) {
    Node node;
    node.file_ = file_;
    node.path_ = path;
    node.line_ = 0;
    if (!source.is_set()) return node;
    node.kind_ = source.is_object() ? Node::Kind::kMap : source.is_array() ? Node::Kind::kList : Node::Kind::kText;
    for (const json::Value item : source.items())
      node.children_.push_back(build(item, concat(path, "[", node.children_.size(), "]")));
    for (const auto [key, value] : source.members())
      node.children_.emplace_back(build(value, concat(path, path.empty() ? "" : ".", key.string()))).key_ =
          key.string();
    if (node.kind_ == Node::Kind::kText)
      node.text_ = text_for(source.is_string() ? source.string() : std::string(source.raw()));
    return node;
  }

 private:
  static constexpr size_t kMostNodes = 200'000;
  static constexpr size_t kMostDepth = 32;

  [[nodiscard]] std::string text_for(std::string text) const {
    if (is_foreign_) RE2::GlobalReplace(&text, R"(\$\{)", "$${");
    return text;
  }

  void add_members(const YAML::Node& source, Node& map, size_t depth) {
    std::set<std::string> seen;
    std::vector<Node> merged;
    for (const auto& entry : source) {
      const std::string& key = entry.first.Scalar();
      const int line = entry.first.Mark().line + 1;
      if (key == "<<") {
        const Node others = build(entry.second, map.path_, line, depth);
        for (const Node& other : others.items())
          merged.insert(merged.end(), other.members().begin(), other.members().end());
        continue;
      }
      if (is_foreign_ && seen.erase(fold_name(key)) > 0)
        std::erase_if(map.children_, [&](const Node& earlier) { return fold_name(earlier.key_) == fold_name(key); });
      Node& member = map.children_.emplace_back(
          build(entry.second, concat(map.path_, map.path_.empty() ? "" : ".", key), line, depth));
      member.key_ = key;
      if (!seen.insert(fold_name(key)).second) member.reject("this key appears twice", "keep one, or merge the two");
    }
    for (Node& member : merged) {
      if (seen.insert(fold_name(member.key_)).second) map.children_.push_back(std::move(member));
    }
  }

  std::shared_ptr<const std::string> file_;
  bool is_foreign_;
  size_t nodes_ = 0;
};

namespace {

// At a stray comma, yaml-cpp finds one empty document after another and never moves on. This throws there.
class StallCheck final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(start_, mark.pos) == mark.pos) throw YAML::ParserException(mark, "a stray character");
  }

  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

 private:
  int start_ = -1;
};

std::vector<YAML::Node> load_documents(const std::string& text) {
  std::istringstream input(text);
  YAML::Parser parser(input);
  StallCheck check;
  while (parser.HandleNextDocument(check)) {
  }
  return YAML::LoadAll(text);
}

std::string syntax_remedy(const std::string& text, size_t line_index) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const std::string_view line = lines[std::min(line_index, lines.size() - 1)];
  if (text.find("\u00A0") != std::string::npos) return "replace the no-break spaces in the file with plain ones";
  if (line.starts_with("```")) return "remove the ``` lines";
  if (line.starts_with('\t') || line.find(" \t") != std::string_view::npos) return "indent with spaces, not tabs";
  if (line.find("${") != std::string_view::npos || line.find("//[") != std::string_view::npos) {
    return R"(put quotes around a value that holds ${...} or an IPv6 address, as in ["${KEY}"])";
  }
  // YAML allows this, but yaml-cpp does not.
  if (line.find('?', line.find_first_of("[{")) != std::string_view::npos)
    return R"(inside [...] or {...}, put quotes around a value that holds a ?, as in ["Why?"])";
  return "check the indentation, colons, brackets and quotes on this line and the one before";
}

Node parse_tree(const std::string& text, const std::string& name, bool is_foreign) {
  std::vector<YAML::Node> documents;
  try {
    documents = load_documents(text);
  } catch (const YAML::Exception& error) {
    const auto line = static_cast<size_t>(std::max(error.mark.line, 0));
    fail(Fault::kBadConfig, concat(name, ", line ", line + 1), "this is not valid YAML: " + error.msg,
         syntax_remedy(text, line));
  }
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  TreeBuilder builder(name, is_foreign);
  if (documents.size() > 1) {
    builder.build({}, "", documents[1].Mark().line + 1)
        .reject("a second document starts here", "remove the --- line before it");
  }
  return builder.build(documents.empty() ? YAML::Node() : documents[0], "", 1);
}

}  // namespace

Node Node::parse(const std::string& text, const std::string& name) {
  return parse_tree(text, name, /*is_foreign=*/false);
}

Node Node::parse_foreign(const std::string& text, const std::string& name) {
  return parse_tree(text, name, /*is_foreign=*/true);
}

Node Node::from_json(json::Value value, const std::string& name) {
  return TreeBuilder(name, /*is_foreign=*/true).build(value, "");
}

}  // namespace reckon::config
