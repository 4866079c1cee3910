// The head of an HTTP/1 message.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reckon::net {

struct Header {
  std::string name;
  std::string value;
};

struct Head {
  std::string method;  // Of a request.
  std::string target;
  int status = 0;  // Of a reply.
  bool is_http_1_0 = false;
  bool keep_alive = false;
  bool chunked = false;
  std::optional<size_t> content_length;
  std::vector<Header> headers;

  [[nodiscard]] std::string_view get(std::string_view name) const;  // The first, or "".
};

// Header lines, ready to send.
class HeaderBlock {
 public:
  HeaderBlock() = default;
  HeaderBlock(std::string_view name, std::string_view value) { add(name, value); }

  // Bytes of the value that are not printable ASCII are written as %XX, so no text can start another header.
  HeaderBlock& add(std::string_view name, std::string_view value);

  // Passes on a message's headers, except its framing, those meant for one hop, and those that `drop` names.
  void forward(const Head& head, const std::function<bool(std::string_view lower_case_name)>& drop);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string_view reason_phrase(int status);

}  // namespace reckon::net
