#include "classify/labels.h"

#include <map>

#include "base/limits.h"
#include "base/text.h"
#include "base/text_file.h"

namespace reckon::classify {
namespace {

constexpr size_t kMaxMappingBytes = 16 * kMiB;

// As the checkpoints of vLLM's Semantic Router name them.
constexpr const char* kMappingFiles[] = {"category_mapping.json", "jailbreak_type_mapping.json",
                                         "pii_type_mapping.json", "label_mapping.json"};

// An object of indices and names, either way round. Empty if it is anything else.
std::vector<std::string> labels_in(json::Value object) {
  std::map<int64_t, std::string> by_index;
  for (const auto [key, value] : object.members()) {
    const auto index = value.is_string() ? parse_number<int64_t>(key.string()) : value.integer();
    if (!index || !by_index.emplace(*index, value.is_string() ? value.string() : key.string()).second) return {};
  }
  std::vector<std::string> labels;
  for (const auto& [index, name] : by_index) {
    if (index != std::ssize(labels)) return {};
    labels.push_back(name);
  }
  return labels;
}

std::vector<std::string> parse_mapping(const std::string& path, const std::string& text) {
  if (const auto document = json::Document::parse(text)) {
    if (auto labels = labels_in(document->root()); !labels.empty()) return labels;
    for (const json::Member member : document->root().members()) {
      if (auto labels = labels_in(member.value); !labels.empty()) return labels;
    }
  }
  fail(Fault::kBadConfig, "cannot read the labels in " + path,
       "it has no JSON object of names with the indices 0, 1, 2...",
       R"(write it like {"idx_to_label": {"0": "first", "1": "second"}})");
}

}  // namespace

std::vector<std::string> read_labels(hub::Model& model, json::Value config, const std::string& mapping_file) {
  if (!mapping_file.empty()) return parse_mapping(mapping_file, read_text_file(mapping_file, kMaxMappingBytes));
  std::vector<std::string> own = labels_in(config["id2label"]);
  // A hub is not asked for more files when the names are real ones.
  if (model.is_folder() || own.empty() || own[0] == "LABEL_0") {
    for (const char* name : kMappingFiles) {
      if (const auto path = model.optional_file(name))
        return parse_mapping(*path, read_utf8_file(*path, kMaxMappingBytes));
    }
  }
  return own;
}

}  // namespace reckon::classify
