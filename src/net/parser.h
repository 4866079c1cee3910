// Reads one HTTP/1 message from bytes, with Beast's parser. Does no I/O.
#pragma once

#include <memory>
#include <optional>

#include "base/error.h"
#include "net/message.h"

namespace reckon::net {

class Parser {
 public:
  enum class Kind : uint8_t { kRequest, kReply };

  Parser(Kind kind, size_t max_header_bytes);
  Parser(Parser&& other) noexcept;
  Parser& operator=(Parser&& other) noexcept;
  ~Parser();

  // Each returns how many bytes it used. What is left must be offered again, with more after it.
  size_t feed_head(std::string_view bytes);
  size_t feed_body(std::string_view bytes, std::string& body);
  void feed_end();  // The peer closed the connection.

  [[nodiscard]] bool has_head() const;
  [[nodiscard]] bool is_done() const;
  [[nodiscard]] const Head& head() const;
  [[nodiscard]] size_t expected_bytes() const;  // Of the body, if its length is known; otherwise 0.
  [[nodiscard]] const std::optional<Error>& problem() const;

 private:
  class State;
  template <bool IsRequest>
  class BeastState;

  std::unique_ptr<State> state_;
};

}  // namespace reckon::net
