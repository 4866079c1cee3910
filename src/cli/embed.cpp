

#include "base/log.h"
#include "base/parallel.h"
#include "cli/commands.h"
#include "cli/rows.h"
#include "encoder/encoder.h"
#include "encoder/pool.h"
#include "json/writer.h"

namespace reckon::cli {
namespace {

std::string describe(const encoder::Tokens& tokens, const encoder::Hidden& hidden, bool per_token) {
  json::Writer line;
  line.begin_object().field("tokens", hidden.tokens);
  if (tokens.truncated) line.field("truncated", true);
  if (per_token) {
    line.key("hidden").begin_array();
    for (size_t token = 0; token < hidden.tokens; ++token) {
      line.begin_array();
      for (const float value : std::span(hidden.rows + token * hidden.stride, hidden.width)) line.value(value);
      line.end_array();
    }
    line.end_array();
  }
  return line.array("embedding", hidden.embedding()).end_object().take();
}

}  // namespace

int embed(const EmbedOptions& options) {
  const std::vector<std::string> all_texts = read_texts(options.jsonl);
  hub::Model files(options.model);
  const encoder::Encoder model(files,
                               options.precision == "f32" ? encoder::Precision::kF32 : encoder::Precision::kInt8);
  const encoder::PoolLimits limits{.threads = options.threads > 0 ? options.threads : available_cores(),
                                   .batch_texts = options.batch};
  size_t truncated = 0;
  const Instant start = Clock::now();
  print_answers(all_texts, [&](std::span<const std::string> texts, std::span<std::string> lines) {
    std::vector<encoder::Tokens> tokens;
    std::vector<std::vector<int32_t>> ids;
    for (const std::string& text : texts) {
      ids.push_back(tokens.emplace_back(model.tokenize(text)).ids);
      truncated += tokens.back().truncated ? 1 : 0;
    }
    encoder::run_all(model.transformer(), limits, std::move(ids), [&](size_t i, const encoder::Hidden& hidden) {
      lines[i] = describe(tokens[i], hidden, options.per_token);
    });
  });
  if (truncated > 0) {
    log::warn(concat(truncated, " of the texts passed the model's ", model.transformer().max_tokens,
                     " tokens and were cut there; their lines say \"truncated\""));
  }
  if (options.timing) print_timing(Clock::now() - start);
  return 0;
}

}  // namespace reckon::cli
