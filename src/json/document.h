// A validating, non-recursive JSON scanner. It keeps the original bytes and records where each value lies.
//
// It reads as Python's json module does, because vLLM does: the last of several equal keys counts, escapes in keys
// are decoded, and a byte-order mark, NaN, Infinity and lone surrogates are accepted.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace reckon::json {

struct Limits {
  size_t depth = 128;
  size_t values = 4'000'000;  // Each costs 12 bytes while the document lives.
};

// One value or key. A container's children follow it directly.
struct Node {
  uint32_t begin;
  uint32_t end;
  uint32_t extent;  // Nodes in this value, itself included.
};

template <class Item>
class Children;
struct Member;

// A view of one value, or of none: a missing key gives an absent Value, on which every question is safe to ask.
class Value {
 public:
  Value() = default;
  Value(const char* text, const Node* node) : text_(text), node_(node) {}

  [[nodiscard]] bool exists() const { return node_ != nullptr; }
  [[nodiscard]] bool is_set() const { return exists() && first() != 'n'; }  // Neither absent nor null.
  [[nodiscard]] bool is_object() const { return first() == '{'; }
  [[nodiscard]] bool is_array() const { return first() == '['; }
  [[nodiscard]] bool is_string() const { return first() == '"'; }
  [[nodiscard]] bool is_true() const { return first() == 't'; }
  [[nodiscard]] bool is_false() const { return first() == 'f'; }
  [[nodiscard]] bool has_children() const { return exists() && node_->extent > 1; }

  Value operator[](std::string_view key) const;
  [[nodiscard]] Value at(size_t index) const;
  [[nodiscard]] size_t size() const;  // Of an array.
  [[nodiscard]] Children<Value> items() const;
  [[nodiscard]] Children<Member> members() const;

  // The decoded string, or "" for any other kind. Lone surrogates decode to U+FFFD.
  [[nodiscard]] std::string string() const;
  // Appends the decoded string, stopping at a character once `out` holds `max_size` bytes.
  void append_string(std::string& out, size_t max_size = std::string::npos) const;
  // Most comparisons end at the length or the first letter, so those are inline.
  [[nodiscard]] bool equals(std::string_view string) const {
    if (!is_string() || node_->end - node_->begin < string.size() + 2) return false;
    const char letter = text_[node_->begin + 1];
    return (string.empty() || letter == string[0] || letter == '\\') && spells(string);
  }

  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] std::optional<int64_t> integer() const;

  [[nodiscard]] std::string_view raw() const {
    return exists() ? std::string_view(text_ + node_->begin, node_->end - node_->begin) : std::string_view();
  }
  [[nodiscard]] const Node* node() const { return node_; }

 private:
  [[nodiscard]] bool spells(std::string_view wanted) const;
  [[nodiscard]] char first() const { return exists() ? text_[node_->begin] : '\0'; }

  const char* text_ = nullptr;
  const Node* node_ = nullptr;
};

struct Member {
  Value key;
  Value value;
};

// Both the range of a container's children and its iterator.
template <class Item>
class Children {
 public:
  Children() = default;
  Children(const char* text, const Node* container)
      : text_(text), at_(container + 1), end_(container + container->extent) {}

  [[nodiscard]] Children begin() const { return *this; }
  [[nodiscard]] const Node* end() const { return end_; }
  bool operator==(const Node* node) const { return at_ == node; }

  Item operator*() const {
    if constexpr (std::is_same_v<Item, Member>) {
      return {{text_, at_}, {text_, at_ + 1}};
    } else {
      return {text_, at_};
    }
  }

  void operator++() {
    if constexpr (std::is_same_v<Item, Member>) ++at_;
    at_ += at_->extent;
  }

 private:
  const char* text_ = nullptr;
  const Node* at_ = nullptr;
  const Node* end_ = nullptr;
};

inline Children<Value> Value::items() const { return is_array() ? Children<Value>(text_, node_) : Children<Value>(); }
inline Children<Member> Value::members() const {
  return is_object() ? Children<Member>(text_, node_) : Children<Member>();
}

inline Value Value::operator[](std::string_view key) const {
  Value found;
  for (const Member member : members()) {
    if (member.key.equals(key)) found = member.value;
  }
  return found;
}

// Refers to the text, which must outlive it. Its Values stay valid when it is moved.
class Document {
 public:
  // Fails with kBadInput for malformed JSON or nesting past the limit, and kTooLarge for too many values.
  static Result<Document> parse(std::string_view text, const Limits& limits = {});

  [[nodiscard]] Value root() const { return nodes_.empty() ? Value() : Value(text_.data(), nodes_.data()); }
  [[nodiscard]] size_t index_bytes() const { return nodes_.size() * sizeof(Node); }
  [[nodiscard]] std::string_view text() const { return text_; }

 private:
  std::string_view text_;
  std::vector<Node> nodes_;
};

}  // namespace reckon::json
