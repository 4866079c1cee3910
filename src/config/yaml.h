// A YAML file as a tree whose every node knows its line, so that every complaint can name the place.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "json/document.h"

namespace reckon::config {

constexpr size_t kMany = 100'000'000;  // The bound of a count that has no other.

// Everything here throws a Failure for a value of the wrong kind. A missing or empty node leaves the default.
class Node {
 public:
  // `name` is for messages. ${NAME} in a value is replaced from the environment, and $${ writes ${.
  static Node parse(const std::string& text, const std::string& name);

  // In these two, nothing is replaced from the environment. The first is for another program's file, in which a
  // repeated key replaces the earlier one, and the second for settings that come through the admin API.
  static Node parse_foreign(const std::string& text, const std::string& name);
  static Node from_json(json::Value value, const std::string& name);

  [[nodiscard]] bool is_set() const { return kind_ != Kind::kNothing; }
  [[nodiscard]] bool is_text() const { return kind_ == Kind::kText; }
  [[nodiscard]] const std::string& key() const { return key_; }

  // Rejects other keys, suggesting the nearest. Letter case does not matter, and "-" equals "_".
  void allow(const std::vector<std::string>& keys) const;
  const Node& operator[](std::string_view key) const;
  [[nodiscard]] const Node& require(std::string_view key, const std::string& remedy) const;

  [[nodiscard]] std::span<const Node> members() const;
  [[nodiscard]] std::span<const Node> items() const;                          // One value counts as a list of one.
  [[nodiscard]] std::span<const Node> children() const { return children_; }  // Its members or its items.

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;  // A plain true, false or number as such; anything else as a string.
  [[nodiscard]] size_t choice(const std::vector<std::string>& names) const;
  [[nodiscard]] bool flag() const;

  void read(std::string& value) const;
  void read(bool& value) const;
  void read(double& value, double least, double most) const;
  void read(size_t& value, size_t least, size_t most) const;
  void read_bytes(size_t& value, size_t least, size_t most) const;  // 512, 64KB, 30MiB
  void read(Duration& value) const;                                 // 250ms, 5s, 10m, 1h

  [[nodiscard]] std::string place() const;  // The file, line and key.
  [[noreturn]] void reject(const std::string& cause, const std::string& remedy) const;

  template <class T>
  [[nodiscard]] T check(Result<T> result) const {
    if (!result) reject(result.error().what, result.error().remedy);
    return std::move(*result);
  }

 private:
  friend class TreeBuilder;
  enum class Kind : uint8_t { kNothing, kText, kList, kMap };

  Kind kind_ = Kind::kNothing;
  std::shared_ptr<const std::string> file_;
  int line_ = 1;  // 0 if it is not from a file.
  std::string path_;
  std::string key_;
  std::string text_;
  bool quoted_ = false;
  std::vector<Node> children_;
};

}  // namespace reckon::config
