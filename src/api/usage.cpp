#include "api/usage.h"

#include "json/splice.h"

namespace reckon::api {

void read_usage(json::Value usage, Usage& into) {
  if (!usage.is_object()) return;
  const auto read = [&](std::optional<int64_t>& count, std::initializer_list<std::string_view> paths) {
    for (const std::string_view path : paths) {
      const int64_t value = json::find(usage, path).integer().value_or(-1);
      if (value >= 0 && value <= INT32_MAX) count = value;
    }
  };
  read(into.input, {"prompt_tokens", "input_tokens"});
  read(into.output, {"completion_tokens", "output_tokens"});
  read(into.cached,
       {"prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "cache_read_input_tokens"});
  read(into.reasoning, {"completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens"});
  // Anthropic's input count leaves out what the cache read or stored.
  if (!usage["input_tokens"].integer() || !into.input) return;
  for (const std::string_view path : {"cache_read_input_tokens", "cache_creation_input_tokens"}) {
    std::optional<int64_t> more;
    read(more, {path});
    *into.input += more.value_or(0);
  }
}

// Cohere's route and SGLang's /generate have places of their own for it.
void read_reported_usage(json::Value reply, Usage& into) {
  for (const std::string_view path : {"usage", "usage.tokens", "delta.usage.tokens", "meta_info"})
    read_usage(json::find(reply, path), into);
}

}  // namespace reckon::api
