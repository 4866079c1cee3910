#include "encoder/tokenizer/tokenizer.h"

#include "base/text.h"

#include "encoder/tokenizer/unicode.h"
#include "encoder/tokenizer/vocabulary.h"

namespace reckon::encoder {
namespace {

// A thread keeps its scratch between texts, unless one made it larger than this.
constexpr size_t kKeptScratchBytes = size_t{1} << 16;

std::string model_type(json::Value description) {
  if (description["type"].is_set()) return description["type"].string();
  // Older files leave it out.
  if (description["merges"].exists()) return "BPE";
  if (description["unk_id"].exists()) return "Unigram";
  return description["max_input_chars_per_word"].exists() ? "WordPiece" : "WordLevel";
}

WordModel make_model(json::Value file) {
  const json::Value description = file["model"];
  const std::string type = model_type(description);
  const std::vector<json::Value> steps = flatten(file["pre_tokenizer"], "pretokenizers");
  const auto byte_level =
      std::ranges::find_if(steps, [](json::Value step) { return step["type"].equals("ByteLevel"); });
  if (type == "BPE" ? steps.end() - byte_level != 1 : byte_level != steps.end()) {
    reject_tokenizer(
        R"(the model "BPE" and the pre-tokenizer "ByteLevel" are supported only together, with the latter last)");
  }
  if (type == "WordPiece") return make_wordpiece(description);
  if (type == "BPE") return make_bpe(description);
  if (type == "Unigram") return make_unigram(description);
  reject_tokenizer("the model " + quote(type) + " is not supported");
}

void trim_offsets(std::string_view text, Tokens& tokens) {
  for (Span& span : tokens.offsets) {
    while (span.begin < span.end && text[span.begin] == ' ') ++span.begin;
    while (span.begin < span.end && text[span.end - 1] == ' ') --span.end;
  }
}

void push(Tokens& tokens, int32_t id, Span offset) {
  tokens.ids.push_back(id);
  tokens.offsets.push_back(offset);
}

// Calls between(span) for the text around the matches, and matched(match) for each, in order.
template <class Between, class Matched>
void cut_out(const AddedTokens& added, std::string_view text, Between between, Matched matched) {
  size_t at = 0;
  while (const auto match = added.find(text, at)) {
    if (match->bytes.begin > at) between(span_of(at, match->bytes.begin));
    matched(*match);
    at = match->bytes.end;
  }
  if (at < text.size()) between(span_of(at, text.size()));
}

}  // namespace

struct Tokenizer::Scratch {
  Text normalized;
  Text spare;
  std::vector<Span> pieces;
  std::vector<Span> words;
  std::vector<Piece> word_pieces;
};

void reject_tokenizer(std::string cause) {
  fail(Fault::kBadConfig, "cannot load the tokenizer", std::move(cause),
       "use the tokenizer.json of a supported model; docs/encoder.md lists them");
}

std::vector<json::Value> flatten(json::Value description, std::string_view list) {
  if (!description["type"].equals("Sequence"))
    return description.is_set() ? std::vector{description} : std::vector<json::Value>();
  std::vector<json::Value> steps;
  for (const json::Value step : description[list].items())
    std::ranges::copy(flatten(step, list), std::back_inserter(steps));
  return steps;
}

Tokenizer::Tokenizer(json::Value file)
    : normalizers_(make_normalizers(file["normalizer"])),
      pre_tokenizers_(make_pre_tokenizers(file["pre_tokenizer"])),
      model_(make_model(file)),
      largest_id_(static_cast<int32_t>(std::max<size_t>(file["model"]["vocab"].size(), 1) - 1)) {
  for (const json::Member entry : file["model"]["vocab"].members()) {
    largest_id_ = std::max(largest_id_, read_token_id(entry.value));
  }
  read_added_tokens(file["added_tokens"]);
  for (const json::Value step : flatten(file["post_processor"], "processors")) read_post_processor(step);
  for (const auto* ids : {&before_, &after_}) {
    for (const int32_t id : *ids) largest_id_ = std::max(largest_id_, id);
  }
}

void Tokenizer::read_added_tokens(json::Value list) {
  Scratch scratch;
  for (const json::Value entry : list.items()) {
    AddedTokens::Token token{entry["content"].string(), read_token_id(entry["id"]), entry["lstrip"].is_true(),
                             entry["rstrip"].is_true(), entry["single_word"].is_true()};
    largest_id_ = std::max(largest_id_, token.id);
    if (entry["normalized"].is_true()) {
      normalize(token.content, span_of(0, token.content.size()), scratch);
      token.content = scratch.normalized.bytes;
      normalized_tokens_.add(std::move(token));
    } else {
      raw_tokens_.add(std::move(token));
    }
  }
}

void Tokenizer::read_post_processor(json::Value processor) {
  const std::string type = processor["type"].string();
  trims_offsets_ = trims_offsets_ || processor["trim_offsets"].is_true();
  if (type == "BertProcessing" || type == "RobertaProcessing") {
    before_.push_back(read_token_id(processor["cls"].at(1)));
    after_.push_back(read_token_id(processor["sep"].at(1)));
  } else if (type == "TemplateProcessing") {
    std::vector<int32_t>* side = &before_;
    for (const json::Value part : processor["single"].items()) {
      if (part["Sequence"].exists()) side = &after_;
      for (const json::Value id : processor["special_tokens"][part["SpecialToken"]["id"].string()]["ids"].items()) {
        side->push_back(read_token_id(id));
      }
    }
  } else if (type != "ByteLevel") {
    reject_tokenizer("the post-processor " + quote(type) + " is not supported");
  }
}

void Tokenizer::normalize(std::string_view original, Span part, Scratch& scratch) const {
  Text& text = scratch.normalized;
  text.clear();
  if (const std::string_view bytes = original.substr(part.begin, part.size()); unicode::is_ascii(bytes)) {
    text.bytes = bytes;
    text.origins.resize(bytes.size());
    for (uint32_t i = 0; i < part.size(); ++i) text.origins[i] = {part.begin + i, part.begin + i + 1};
  } else {
    for (size_t at = part.begin; at < part.end;) {
      const size_t begin = at;
      const char32_t c = utf8::next(original, at);
      text.push(c, span_of(begin, at));
    }
  }
  for (const Normalizer& step : normalizers_) {
    scratch.spare.clear();
    step(text, scratch.spare);
    std::swap(text, scratch.spare);
  }
}

void Tokenizer::encode_words(Span part, Scratch& scratch, Tokens& tokens) const {
  Text& text = scratch.spare;
  text.clear();
  text.copy(scratch.normalized, part);
  scratch.words.assign(1, text.whole());
  for (const PreTokenizer& step : pre_tokenizers_) {
    scratch.pieces.swap(scratch.words);
    scratch.words.clear();
    step(text, scratch.pieces, scratch.words);
  }
  for (const Span word : scratch.words) {
    scratch.word_pieces.clear();
    model_(text.view(word), scratch.word_pieces);
    for (const Piece& piece : scratch.word_pieces) {
      push(tokens, piece.id, text.origin({word.begin + piece.bytes.begin, word.begin + piece.bytes.end}));
    }
  }
}

void Tokenizer::encode_normalized(Scratch& scratch, Tokens& tokens) const {
  cut_out(
      normalized_tokens_, scratch.normalized.bytes, [&](Span part) { encode_words(part, scratch, tokens); },
      [&](const AddedTokens::Match& match) { push(tokens, match.id, scratch.normalized.origin(match.bytes)); });
}

Tokens Tokenizer::encode(std::string_view text, size_t max_tokens, const AddedTokens& special) const {
  thread_local Scratch scratch;
  Tokens tokens;
  tokens.ids.reserve(text.size() / 3 + 4);
  tokens.offsets.reserve(tokens.ids.capacity());
  for (const int32_t id : before_) push(tokens, id, {});
  cut_out(
      special, text,
      [&](Span part) {
        normalize(text, part, scratch);
        encode_normalized(scratch, tokens);
      },
      [&](const AddedTokens::Match& match) { push(tokens, match.id, match.bytes); });
  if (const size_t room = max_tokens - std::min(max_tokens, after_.size()); tokens.ids.size() > room) {
    tokens.ids.resize(room);
    tokens.offsets.resize(room);
    tokens.truncated = true;
  }
  for (const int32_t id : after_) push(tokens, id, {});
  if (trims_offsets_) trim_offsets(text, tokens);
  if (text.size() > kKeptScratchBytes) scratch = {};
  return tokens;
}

}  // namespace reckon::encoder
