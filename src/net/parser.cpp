#include "net/parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

#include "base/text.h"

namespace reckon::net {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

class Parser::State {
 public:
  virtual ~State() = default;
  virtual size_t feed(std::string_view bytes, error_code& error) = 0;
  virtual void finish(error_code& error) = 0;

  void reject(std::string cause) {
    problem = Error{Fault::kBadInput, "malformed HTTP", std::move(cause), "send the message as HTTP/1.1"};
  }

  size_t run(std::string_view bytes) {
    if (problem || is_done || bytes.empty()) return 0;
    error_code error;
    const size_t used = feed(bytes, error);
    // Chunk headers and trailers are held whole, like the head, so the same limit bounds them.
    if (error == http::error::header_limit ||
        (error == http::error::need_more && bytes.size() - used > max_header_bytes)) {
      problem = Error{Fault::kHeadersTooLarge, "the headers are too large",
                      concat("they pass ", max_header_bytes, " bytes"), "send fewer, or raise limits.headers"};
    } else if (error && error != http::error::need_more) {
      reject(error.message());
    }
    return used;
  }

  Head head;
  std::string* body = nullptr;
  size_t body_bytes = 0;
  size_t max_header_bytes = 0;
  bool has_head = false;
  bool is_done = false;
  std::optional<Error> problem;
};

template <bool IsRequest>
class Parser::BeastState final : public State, http::basic_parser<IsRequest> {
 public:
  explicit BeastState(size_t limit) {
    max_header_bytes = limit;
    this->header_limit(static_cast<uint32_t>(limit));
    this->body_limit(UINT64_MAX);
    head.headers.reserve(16);
  }

  size_t feed(std::string_view bytes, error_code& error) override {
    this->eager(has_head);
    const size_t used = this->put(boost::asio::buffer(bytes.data(), bytes.size()), error);
    State::is_done = http::basic_parser<IsRequest>::is_done();
    return used;
  }

  void finish(error_code& error) override {
    this->put_eof(error);
    State::is_done = !error;
  }

 private:
  void on_request_impl(http::verb /*known*/, Text method, Text target, int version, error_code& /*error*/) override {
    head.method = method;
    head.target = target;
    head.is_http_1_0 = version == 10;
  }

  void on_response_impl(int status, Text /*reason*/, int /*version*/, error_code& /*error*/) override {
    head.status = status;
  }

  void on_field_impl(http::field field, Text name, Text value, error_code& error) override {
    if (has_head) return;  // A trailer.
    // Any other coding, or two, and another server on the way might find the body's end elsewhere.
    if (field == http::field::transfer_encoding &&
        (head.is_http_1_0 || std::exchange(head.chunked, true) || !same_ignoring_case(value, "chunked"))) {
      error = http::error::bad_transfer_encoding;
    }
    head.headers.push_back({name, value});
  }

  void on_header_impl(error_code& /*error*/) override {
    has_head = true;
    if (const auto length = this->content_length()) head.content_length = *length;
    head.keep_alive = this->keep_alive();
  }

  size_t on_body_impl(Text bytes, error_code& /*error*/) override {
    body->append(bytes);
    body_bytes += bytes.size();
    return bytes.size();
  }

  size_t on_chunk_body_impl(uint64_t /*left*/, Text bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/, error_code& /*error*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, Text /*extensions*/, error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}
};

Parser::Parser(Kind kind, size_t max_header_bytes) {
  if (kind == Kind::kRequest) {
    state_ = std::make_unique<BeastState<true>>(max_header_bytes);
  } else {
    state_ = std::make_unique<BeastState<false>>(max_header_bytes);
  }
}

Parser::Parser(Parser&& other) noexcept = default;
Parser& Parser::operator=(Parser&& other) noexcept = default;
Parser::~Parser() = default;

size_t Parser::feed_head(std::string_view bytes) { return state_->has_head ? 0 : state_->run(bytes); }

size_t Parser::feed_body(std::string_view bytes, std::string& body) {
  state_->body = &body;
  return state_->run(bytes);
}

void Parser::feed_end() {
  if (state_->is_done || state_->problem) return;
  error_code error = http::error::partial_message;
  if (state_->has_head) state_->finish(error);
  if (error) state_->reject("the connection closed before the message ended");
}

bool Parser::has_head() const { return state_->has_head && !state_->problem; }
bool Parser::is_done() const { return state_->is_done; }
const Head& Parser::head() const { return state_->head; }
const std::optional<Error>& Parser::problem() const { return state_->problem; }

size_t Parser::expected_bytes() const {
  return state_->head.content_length ? *state_->head.content_length - state_->body_bytes : 0;
}

std::string_view reason_phrase(int status) {
  return http::obsolete_reason(http::int_to_status(static_cast<unsigned>(status)));
}

}  // namespace reckon::net
