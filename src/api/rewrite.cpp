#include "api/rewrite.h"

#include "api/regex_literals.h"
#include "base/text.h"
#include "json/writer.h"

namespace reckon::api {
namespace {

constexpr json::Limits kAnyDepth{.depth = 10'000};

Result<json::Document> parse_container(std::string_view text) {
  const std::string_view inner = trim(text);
  if (!inner.starts_with('{') && !inner.starts_with('[')) return Error();
  return json::Document::parse(text, kAnyDepth);
}

// Moves an offset in a JSON string out of an escape: to its start, or to its end. `from` is outside any, and advances.
size_t clear_of_escapes(std::string_view text, size_t& from, size_t at, bool to_end) {
  while (from < at) {
    const size_t escape = text[from + 1] == 'u' ? 6 : 2;
    const size_t next = from + (text[from] == '\\' ? escape : 1);
    if (next > at && !to_end) break;
    from = next;
  }
  return from;
}

std::string replaced_in_json(const json::Document& document, std::span<const Replacement> replacements,
                             const Rewriter::StandIn& stand_in) {
  const std::string_view text = document.text();
  std::string out;
  size_t kept = 0;
  for (const json::Node& node : std::span(document.root().node(), document.root().node()->extent)) {
    while (!replacements.empty() && replacements[0].end <= node.begin) replacements = replacements.subspan(1);
    const json::Value value(text.data(), &node);
    if (!value.is_string() && !value.number()) continue;
    size_t cursor = node.begin + 1;
    for (const Replacement& one : replacements) {
      if (one.begin >= node.end) break;
      if (!value.is_string()) {
        append(out, text.substr(kept, node.begin - kept), '"', stand_in(one.label, value.raw(), true), '"');
        kept = node.end;
        break;
      }
      const size_t begin = clear_of_escapes(text, cursor, one.begin, false);
      const size_t end = clear_of_escapes(text, cursor, std::min<size_t>(one.end, node.end - 1), true);
      if (begin == end) continue;
      const std::string piece = concat('"', text.substr(begin, end - begin), '"');
      append(out, text.substr(kept, begin - kept),
             stand_in(one.label, json::Document::parse(piece).or_throw().root().string(), false));
      kept = end;
    }
  }
  return out += text.substr(kept);
}

std::string replaced(std::string_view text, std::span<const Replacement> replacements,
                     const Rewriter::StandIn& stand_in) {
  if (const auto document = parse_container(text)) return replaced_in_json(*document, replacements, stand_in);
  std::string out;
  size_t kept = 0;
  for (const Replacement& one : replacements) {
    append(out, text.substr(kept, one.begin - kept),
           stand_in(one.label, text.substr(one.begin, one.end - one.begin), false));
    kept = one.end;
  }
  return out += text.substr(kept);
}

}  // namespace

bool is_json_container(std::string_view text) { return static_cast<bool>(parse_container(text)); }

void Rewriter::set(const TextPiece& piece, std::string text) {
  changes_.emplace_back(piece.raw, piece.string.exists() ? json::quoted(text) : std::move(text));
}

void Rewriter::replace(const MessageText& message, std::span<const Replacement> replacements, const StandIn& stand_in) {
  size_t start = 0;
  for (const TextPiece& piece : message.pieces) {
    while (!replacements.empty() && replacements[0].end <= start) replacements = replacements.subspan(1);
    if (replacements.empty()) return;
    const std::string text = piece.text();
    std::vector<Replacement> own;
    for (const Replacement& one : replacements) {
      if (one.begin >= start + text.size()) break;
      own.push_back({std::max(one.begin, start) - start, std::min(one.end - start, text.size()), one.label});
    }
    if (!own.empty() && piece.is_regex) {
      const std::optional<std::string> regex = RegexLiterals(piece.string.string()).replaced(own, stand_in);
      has_failed_ = has_failed_ || !regex;
      set(piece, regex.value_or(""));
    } else if (!own.empty() && !text.empty() && !piece.is_key) {
      set(piece, replaced(text, own, stand_in));
    }
    start += text.size() + 1;
  }
}

void Rewriter::replace_whole(const MessageText& message, std::string_view notice) {
  for (const TextPiece& piece : message.pieces) {
    const std::string object = concat("{\"notice\":", json::quoted(notice), "}");
    if (!piece.is_json) {
      set(piece, std::string(notice));
    } else {
      set(piece, piece.raw.starts_with('[') ? "[]" : object);
    }
  }
}

std::string Rewriter::body() {
  std::ranges::sort(changes_, {}, [](const auto& change) { return change.first.data(); });
  std::string out;
  const char* kept = body_.data();
  for (const auto& [raw, fresh] : changes_) {
    append(out, std::string_view(kept, raw.data()), fresh);
    kept = raw.data() + raw.size();
  }
  return out += std::string_view(kept, body_.data() + body_.size());
}

}  // namespace reckon::api
