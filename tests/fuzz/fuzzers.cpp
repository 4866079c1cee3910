// One libFuzzer target for each parser of ours; RECKON_FUZZ_TARGET names it. Besides not crashing, each checks
// what must hold of its result.
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "api/conversation.h"
#include "api/reply.h"
#include "api/translate/reply_translator.h"
#include "base/file.h"
#include "base/text.h"
#include "base/text_file.h"
#include "classify/features.h"
#include "config/config.h"
#include "encoder/tokenizer/tokenizer.h"
#include "guards/enforcement.h"
#include "json/writer.h"
#include "net/decompress.h"
#include "net/parser.h"
#include "request/body_edits.h"
#include "store/safetensors.h"

namespace reckon {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

size_t step_for(std::string_view input) { return 1 + input.size() % 7; }

std::string as_file(std::string_view input) {
  const std::string path = concat("fuzz-input-", getpid());
  File::create(path).write(input);
  return path;
}

void fuzz_request(std::string_view input) {
  const fleet::Model model{{"m"}};
  const fleet::Dialect dialect{.family = {.levels = {{{{"thinking", "false"}}, "low"}}}};
  for (const char* path : {"/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1/completions"}) {
    const api::Route& route = *api::match_route("POST", path)->route;
    api::RequestBody payload(route, "", std::string(input));
    if (payload.parse({})) return;
    classify::extract_features(classify::excerpt(api::read_conversation(payload.view()).question));
    const std::string edited = request::EditedBody(payload, {model, dialect, {0}, true, {}, true, true}).text();
    const auto document = json::Document::parse(edited);
    require(static_cast<bool>(document));
    require(document->root()["model"].equals("m") && document->root()["chat_template_kwargs"]["thinking"].is_false());
    if (route.api == api::Api::kCompletions) continue;
    // A translation may be refused, but never for the JSON that it has written itself.
    const auto other =
        api::translate_request(payload, route.api == api::Api::kChat ? api::Api::kMessages : api::Api::kChat, {}, {});
    require(other || other.error().what.starts_with("this model cannot take") ||
            other.error().fault == Fault::kTooLarge);
  }
}

void fuzz_reply(std::string_view input) {
  for (const api::Api api : {api::Api::kChat, api::Api::kResponses, api::Api::kMessages}) {
    const auto passed = [&](size_t step, bool hide_usage) {
      api::StreamReader reader(api, hide_usage);
      std::string out;
      for (size_t at = 0; at < input.size(); at += step) reader.pass(input.substr(at, step), out);
      reader.finish(true, out);
      return out;
    };
    require(passed(step_for(input), true) == passed(input.size(), true));
    require(input.starts_with(passed(step_for(input), false)));
    for (const bool streams : {false, true}) {
      api::ReplyTranslator translator(api == api::Api::kChat ? api::Api::kMessages : api::Api::kChat, {api, streams});
      if (streams) translator.read_stream(input);
      if (!streams && translator.read_whole(input))
        require(static_cast<bool>(json::Document::parse(translator.reply().take_output(), {.depth = 1000})));
    }
  }
  api::read_reply(api::Api::kResponses, input);
  api::read_reply(api::Api::kResponses, concat(input, std::string(128 * kKiB, ' '), input));
}

void fuzz_http(std::string_view input) {
  for (const auto kind : {net::Parser::Kind::kRequest, net::Parser::Kind::kReply}) {
    net::Parser parser(kind, 512);
    std::string held;
    std::string body;
    for (size_t at = 0; at < input.size(); at += step_for(input)) {
      held += input.substr(at, step_for(input));
      held.erase(0, parser.feed_head(held));
      if (parser.has_head()) held.erase(0, parser.feed_body(held, body));
    }
    parser.feed_end();
    if (!parser.has_head()) continue;
    // Nothing that is passed on may hold a line break, or lead out of its route.
    const net::Head& head = parser.head();
    require(head.target.find_first_of("\r\n ") == std::string::npos);
    for (const net::Header& header : head.headers)
      require((header.name + header.value).find_first_of("\r\n") == std::string::npos);
    const auto match = api::match_route(head.method, head.target);
    if (match && match->route->api != api::Api::kModels)
      require(head.target.find_first_of(".%\\") >= head.target.find('?') ||
              head.target.find_first_of(".%\\") == std::string::npos);
  }
}

void fuzz_body(std::string_view input) {
  ByteBudget budget;
  for (const char* encoding : {"gzip", "zstd"}) {
    ByteClaim claim(budget);
    const auto plain = net::decompress(encoding, input, 100'000, claim);
    require(!plain || plain->size() <= 100'000);
  }
  const api::Route& route = *api::match_route("POST", "/v1/audio/translations")->route;
  api::RequestBody form(route, concat("multipart/form-data; boundary=b;", input.substr(0, 8)), std::string(input));
  form.parse({});
  const fleet::Model model{{form.view().model}};
  require(request::EditedBody(form, {model, {}, {}, false, {}, true, true}).text() == input);
}

// Whatever is found is masked, and a body stays JSON. The input is also restored, as a reply and as a stream.
void fuzz_guards(std::string_view input) {
  static const classify::Patterns patterns({});
  const auto masked = std::make_shared<api::MaskedValues>(api::MaskedValues{{"[PERSON_1]", "a \"b\""}});
  std::string out = api::restore_reply(*masked, std::string(input));
  api::StreamRestorer restorer(masked);
  restorer.pass(input, out);
  restorer.finish(out);
  const auto document = json::Document::parse(input);
  if (!document) return;
  api::Rewriter rewriter(input);
  guards::Placeholders placeholders;
  for (const api::MessageText& message : api::find_message_texts(document->root()).all) {
    const std::string text = message.text();
    const classify::Normalized plain = classify::normalize(text);
    std::vector<api::Replacement> replacements;
    for (const classify::PiiSpan& found : patterns.find(plain.text, 100)) {
      const classify::Span span = plain.offsets.origin(found.span);
      require(span.begin < span.end && span.end <= text.size());
      replacements.push_back({span.begin, span.end, "X"});
    }
    placeholders.add_repeats(text, replacements);
    rewriter.replace(message, replacements, [&](auto type, auto value, bool is_number) {
      return placeholders.placeholder(type, value, is_number);
    });
  }
  const std::string sent = rewriter.body();
  require(static_cast<bool>(json::Document::parse(sent)));
}

void fuzz_config(std::string_view input) {
  if (const auto url = parse_url(input)) require(url->text().find_first_of("\r\n ") == std::string::npos);
  config::parse(read_text_file(as_file(input), 100'000), "fuzz.yaml");
}

void fuzz_tensors(std::string_view input) {
  // The length is made right, or hardly any input would get past it.
  const uint64_t length = std::min(input.find('\n'), input.size());
  const store::TensorFile file(as_file(concat(std::string_view(reinterpret_cast<const char*>(&length), 8), input)));
  for (const auto& [name, tensor] : file.tensors()) require(!file.floats(name, tensor.shape).floats().empty());
}

// The input is a tokenizer.json, a line break, and a text.
void fuzz_tokenizer(std::string_view input) {
  const size_t end = std::min(input.find('\n'), input.size());
  const json::Document file = json::Document::parse(input.substr(0, end)).or_throw();
  const encoder::Tokenizer tokenizer(file.root());
  const std::string_view text = input.substr(end);
  const encoder::Tokens tokens = tokenizer.encode(text);
  for (const int32_t id : tokens.ids) require(id >= 0 && id <= tokenizer.largest_id());
  for (const encoder::Span span : tokens.offsets) require(span.begin <= span.end && span.end <= text.size());
}

}  // namespace
}  // namespace reckon

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace reckon;
  static const auto target =
      std::map<std::string, void (*)(std::string_view)>{
          {"request", fuzz_request}, {"reply", fuzz_reply},   {"http", fuzz_http},       {"body", fuzz_body},
          {"guards", fuzz_guards},   {"config", fuzz_config}, {"tensors", fuzz_tensors}, {"tokenizer", fuzz_tokenizer}}
          .at(environment("RECKON_FUZZ_TARGET"));
  try {
    target({data, size});
  } catch (const Failure& refusal) {
    require(!refusal.error().remedy.empty());
  }
  return 0;
}
