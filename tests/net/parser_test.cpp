#include "net/parser.h"

#include "support.h"

namespace reckon::net {
namespace {

// The body, or the problem, when the bytes come `step` at a time.
std::string parse(std::string_view bytes, size_t step, size_t header_limit = 256) {
  Parser parser(Parser::Kind::kRequest, header_limit);
  std::string held;
  std::string body;
  for (size_t at = 0; at < bytes.size(); at += step) {
    held += bytes.substr(at, step);
    held.erase(0, parser.feed_head(held));
    if (parser.has_head()) held.erase(0, parser.feed_body(held, body));
  }
  parser.feed_end();
  return parser.problem() ? parser.problem()->what : body;
}

TEST(Parser, ReadsOrRefusesAlikeWhereverTheBytesAreCut) {
  const std::string post = "POST / HTTP/1.1\r\n";
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n";
  const std::pair<std::string, const char*> cases[] = {
      {post + "Content-Length: 5\r\n\r\nhello", "hello"},
      {chunked + "\r\n2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: 1\r\n\r\n", "hello"},
      {post + "Content-Length: 6\r\n\r\nhello", "malformed HTTP"},
      {post + "Content-Length: 5\r\nContent-Length: 4\r\n\r\nhello", "malformed HTTP"},
      {post + "Content-Length: +5\r\n\r\nhello", "malformed HTTP"},
      {post + "Content-Length : 5\r\n\r\nhello", "malformed HTTP"},
      {chunked + "Content-Length: 5\r\n\r\n0\r\n\r\n", "malformed HTTP"},
      {post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "malformed HTTP"},
      {post + "Transfer-Encoding: gzip\r\n\r\n", "malformed HTTP"},
      {post + "X: a\nY: b\r\n\r\n", "malformed HTTP"},
      {post + "X: " + std::string(300, 'a') + "\r\n\r\n", "the headers are too large"},
      {post + join(std::vector<std::string>(60, "X: a\r\n"), "") + "\r\n", "the headers are too large"},
      {chunked + "\r\n1;" + std::string(300, 'a'), "the headers are too large"},
  };
  for (const auto& [bytes, wanted] : cases) {
    for (const size_t step : {1U, 2U, 7U, 1000U}) EXPECT_EQ(parse(bytes, step), wanted) << bytes << step;
  }
}

TEST(HeaderBlock, DropsWhatIsForOneHopAndEscapesWhatItAdds) {
  Head head;
  head.headers = {{"Connection", "close, X-Secret"}, {"X-SECRET", "1"}, {"Keep-Alive", "5"},
                  {"Content-Length", "1"},           {"A", "b"},        {"Mine", "c"}};
  HeaderBlock block;
  block.forward(head, [](std::string_view name) { return name == "mine"; });
  EXPECT_EQ(block.add("m", "é\r\nX: 1").text(), "A: b\r\nm: %c3%a9%0d%0aX: 1\r\n");
}

}  // namespace
}  // namespace reckon::net
