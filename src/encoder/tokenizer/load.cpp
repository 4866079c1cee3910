#include "encoder/tokenizer/load.h"

#include "base/limits.h"
#include "base/text.h"
#include "base/text_file.h"
#include "json/writer.h"

namespace reckon::encoder {
namespace {

constexpr size_t kMaxFileBytes = 256 * kMiB;

json::Document parse(const std::string& text) {
  auto document = json::Document::parse(text);
  if (!document) reject_tokenizer(document.error().what + ": " + document.error().cause);
  return std::move(*document);
}

// The tokenizer.json that `transformers` makes of the older files.
std::string describe_bert(const std::string& vocabulary, const std::string& settings_text) {
  const json::Document document = parse(settings_text);
  const json::Value settings = document.root();
  std::vector<std::string_view> tokens = split(vocabulary, '\n');
  if (tokens.back().empty()) tokens.pop_back();
  const auto id_of = [&](std::string_view token) {
    const auto found = std::ranges::find(tokens, token);
    if (found == tokens.end()) reject_tokenizer(concat("it lacks ", token, ", so it is not BERT's kind of vocabulary"));
    return found - tokens.begin();
  };

  json::Writer out;
  out.begin_object().key("added_tokens").begin_array();
  for (const char* token : {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"})
    out.begin_object().field("content", token).field("id", id_of(token)).end_object();
  out.end_array().key("normalizer").begin_object().field("type", "BertNormalizer").field("clean_text", true);
  out.field("handle_chinese_chars", !settings["tokenize_chinese_chars"].is_false());
  if (settings["strip_accents"].is_set()) out.field("strip_accents", settings["strip_accents"].is_true());
  out.field("lowercase", !settings["do_lower_case"].is_false()).end_object();
  out.key("pre_tokenizer").raw(R"({"type":"BertPreTokenizer"})");
  out.key("post_processor")
      .raw(concat(R"({"type":"BertProcessing","cls":["",)", id_of("[CLS]"), R"(],"sep":["",)", id_of("[SEP]"), "]}"));
  out.key("model")
      .begin_object()
      .field("type", "WordPiece")
      .field("unk_token", "[UNK]")
      .field("continuing_subword_prefix", "##");
  out.key("vocab").begin_object();
  for (size_t id = 0; id < tokens.size(); ++id) out.field(tokens[id], id);
  return out.end_object().end_object().end_object().take();
}

}  // namespace

Tokenizer load_tokenizer(hub::Model& model) {
  const std::optional<std::string> whole = model.optional_file("tokenizer.json");
  const std::optional<std::string> older = whole ? std::nullopt : model.optional_file("vocab.txt");
  const std::optional<std::string> settings = older ? model.optional_file("tokenizer_config.json") : std::nullopt;
  const std::string path = whole || older ? whole.value_or(older.value_or("")) : model.file("tokenizer.json");
  std::string text = read_utf8_file(path, kMaxFileBytes);
  try {
    if (older) text = describe_bert(text, settings ? read_utf8_file(*settings, kMaxFileBytes) : "{}");
    return Tokenizer(parse(text).root());
  } catch (const Failure& failure) {
    fail(Fault::kBadConfig, "cannot load " + path, failure.error().cause, failure.error().remedy);
  }
}

}  // namespace reckon::encoder
