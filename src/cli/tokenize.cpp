#include "cli/commands.h"
#include "cli/rows.h"
#include "encoder/tokenizer/load.h"
#include "json/writer.h"

namespace reckon::cli {
namespace {

std::string describe(std::string_view text, const encoder::Tokens& tokens) {
  std::vector<uint32_t> code_point_at(text.size() + 1);
  for (size_t at = 0; at < text.size(); ++at)
    code_point_at[at + 1] = code_point_at[at] + (utf8::is_continuation(text[at]) ? 0 : 1);
  json::Writer line;
  line.begin_object().array("ids", tokens.ids).key("offsets").begin_array();
  for (const encoder::Span span : tokens.offsets)
    line.begin_array().value(code_point_at[span.begin]).value(code_point_at[span.end]).end_array();
  return line.end_array().end_object().take();
}

}  // namespace

int tokenize(const TokenizeOptions& options) {
  const std::vector<std::string> all_texts = read_texts(options.jsonl);
  hub::Model files(options.model);
  const encoder::Tokenizer tokenizer = encoder::load_tokenizer(files);
  Duration spent{};
  print_answers(all_texts, [&](std::span<const std::string> texts, std::span<std::string> lines) {
    std::vector<encoder::Tokens> tokens;
    const Instant start = Clock::now();
    for (const std::string& text : texts) tokens.push_back(tokenizer.encode(text));
    spent += Clock::now() - start;
    for (size_t i = 0; i < texts.size(); ++i) lines[i] = describe(texts[i], tokens[i]);
  });
  if (options.timing) print_timing(spent);
  return 0;
}

}  // namespace reckon::cli
