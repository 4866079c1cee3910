// Edits a JSON object in place: every byte outside the edited members is kept, and none is copied.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "json/document.h"

namespace reckon::json {

class Splice {
 public:
  // The document's root must be an object.
  explicit Splice(const Document& document) : text_(document.text()), root_(document.root()) {}

  // `path` is keys joined by dots and `json` the value's text. An object on the way that is missing, null or of
  // another kind is created. Of a key that the text repeats only the last stays, so every parser reads the edit.
  void set(std::string_view path, std::string json);
  void remove(std::string_view path);

  // The edited text as pieces to be sent in order. They refer to the document's text and to this Splice.
  std::vector<std::string_view> pieces();
  std::string text();
  // Each change's path, and its JSON unless it is a removal.
  using Summary = std::vector<std::pair<std::string, std::optional<std::string>>>;
  [[nodiscard]] Summary summary() const;
  void apply(const Summary& changes) {
    for (const auto& [path, json] : changes) json ? set(path, *json) : remove(path);
  }

 private:
  struct Change {
    std::string key;
    std::optional<std::string> json;
    std::vector<Change> inside;  // With no `json` and nothing inside, the member is removed.
  };

  Change& change_at(std::string_view path);
  static std::string fresh_json(const Change& change);
  void edit_object(Value object, const std::vector<Change>& changes);
  void replace(size_t begin, size_t end, std::string json);

  std::string_view text_;
  Value root_;
  std::vector<Change> changes_;
  std::list<std::string> insertions_;
  std::vector<std::string_view> pieces_;
  size_t kept_until_ = 0;
};

// The value at a dotted path, or an absent one.
Value find(Value object, std::string_view path);

}  // namespace reckon::json
