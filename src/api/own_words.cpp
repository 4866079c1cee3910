#include "api/own_words.h"

#include <re2/re2.h>

#include "base/text.h"

namespace reckon::api {
namespace {

// Each may take a pass over the rest of the text.
constexpr size_t kMostTags = 64;
constexpr size_t kShortAsk = 400;
constexpr size_t kListingSample = 2048;

// A tag's name and a block's look say who wrote it. No list of whole names could keep up with the clients.
enum class Kind : uint8_t {
  kPlain,     // Outside any tag.
  kAsk,       // In a tag such as <task> or <user_query>.
  kMaterial,  // In any other tag, or a listing. It counts if the person points to it.
  kClients,   // In a tag such as <system-reminder> or <environment_details>.
};

struct Piece {
  Kind kind;
  std::string_view whole;
  std::string_view inner;
};

Kind kind_of_tag(std::string_view name) {
  static const RE2 clients(
      "(?i)system|remind|environment|(?:^|[^a-z])(?:env|ide|cwd|info|state|hook|note|mode)(?:[^a-z]|$)|editor|"
      "workspace|metadata|status|notice|notification|details|session|permission|skill|memory|sandbox|caveat|"
      "open.?(?:tabs|files)|todo");
  static const RE2 ask("(?i)task|query|question|problem|request|prompt|message|input|exercise|feedback|^user$");
  if (RE2::PartialMatch(name, clients)) return Kind::kClients;
  return RE2::PartialMatch(name, ask) ? Kind::kAsk : Kind::kMaterial;
}

// Most of its lines are paths, settings, headings or tags.
bool is_listing(std::string_view text) {
  static const RE2 entry(
      R"(#+ .*|<.*>|[-*]? ?[\w .'()-]{1,40}[:=](?: ?\S+){0,8}|(?:\S{1,6} +)?\S*[/.]\w+/?(?: .{0,24})?)");
  size_t lines = 0;
  size_t entries = 0;
  for (const std::string_view line : split(text.substr(0, kListingSample), '\n')) {
    lines += trim(line).empty() ? 0 : 1;
    entries += RE2::FullMatch(trim(line), entry) ? 1 : 0;
  }
  return lines >= 3 && entries * 5 >= lines * 4;
}

// Such as "Solve this:", or a bare "Simplify".
bool points_to_material(std::string_view ask) {
  static const RE2 pointer(
      R"((?i)\b(?:this|these|it|its|them|above|below|following|attached|given|here|)"
      R"(the (?:code|problem|proof|question|text|document|function|data|table|log|error|claim|statement|)"
      R"(answer|solution|chat|conversation))\b|:$|)"
      R"(^(?:please )?(?:solve|prove|simplify|fix|debug|check|verify|review|explain|summari[sz]e)\W*$|[^\x00-\x7f]{4})");
  return ask.size() > kShortAsk || RE2::PartialMatch(trim(ask), pointer);
}

void add_plain(std::string_view text, bool is_before_tag, std::vector<Piece>& pieces) {
  text = trim(text);
  const bool is_heading = is_before_tag && text.starts_with('#') && text.find('\n') == std::string_view::npos;
  if (!text.empty()) pieces.push_back({is_heading ? Kind::kMaterial : Kind::kPlain, text, text});
}

// A tag inside a line of prose is the person's own, unless its name gives it away.
void split_at_tags(std::string_view text, std::vector<Piece>& pieces) {
  static const RE2 opening(R"((<([A-Za-z][\w-]{2,40})(?: [^<>\n]{0,200})?>))");
  size_t plain_from = 0;
  re2::StringPiece match[3];
  for (size_t at = 0, tags = 0; tags < kMostTags && opening.Match(text, at, text.size(), RE2::UNANCHORED, match, 3);
       ++tags) {
    const auto begin = static_cast<size_t>(match[1].data() - text.data());
    const std::string_view name(match[2].data(), match[2].size());
    at = begin + match[1].size();
    const Kind kind = kind_of_tag(name);
    const std::string_view before = text.substr(plain_from, begin - plain_from);
    const bool starts_line = before.ends_with('\n') || trim(before).empty();
    if (!starts_line && kind != Kind::kClients) continue;
    size_t close = text.find(concat("</", name, '>'), at);
    if (close == std::string_view::npos) close = text.find(concat("</", name, ' '), at);
    const size_t last = text.find('>', close);
    if (last == std::string_view::npos && begin == 0 && kind == Kind::kClients)
      return pieces.push_back({Kind::kMaterial, text, text});
    if (last == std::string_view::npos) continue;
    add_plain(before, true, pieces);
    pieces.push_back({kind, text.substr(begin, last + 1 - begin), trim(text.substr(at, close - at))});
    plain_from = at = last + 1;
  }
  add_plain(text.substr(plain_from), false, pieces);
}

std::string joined(const std::vector<Piece>& pieces, bool with_material) {
  std::string words;
  for (const Piece& piece : pieces) {
    if (piece.kind == Kind::kClients || (piece.kind == Kind::kMaterial && !with_material)) continue;
    // The tags around material tell it from the request, as a chore needs.
    append(words, words.empty() ? "" : "\n", piece.kind == Kind::kMaterial ? piece.whole : piece.inner);
  }
  return words;
}

}  // namespace

std::string own_words(std::span<const std::string> parts, bool needs_plain_ask) {
  std::vector<Piece> pieces;
  for (const std::string& part : parts) split_at_tags(part, pieces);
  for (Piece& piece : pieces) {
    if (pieces.size() > 1 && piece.kind == Kind::kPlain && is_listing(piece.inner)) piece.kind = Kind::kMaterial;
  }
  if (std::string ask = joined(pieces, false); !ask.empty())
    return points_to_material(ask) ? joined(pieces, true) : std::move(ask);
  if (needs_plain_ask) return "";
  const auto is_prose = [](const Piece& piece) { return piece.kind == Kind::kMaterial && !is_listing(piece.inner); };
  const bool has_prose = std::ranges::any_of(pieces, is_prose);
  for (Piece& piece : pieces) {
    if (piece.kind == Kind::kMaterial && (!has_prose || is_prose(piece))) piece.kind = Kind::kAsk;
  }
  return joined(pieces, false);
}

bool is_chore(std::string_view text) {
  constexpr size_t kReach = 500;
  static const RE2 product(
      R"((?i)\b(?:titles?|tags|labels|keywords|headline|emoji|(?:short )?name (?:for|this|the)|follow.?ups?|)"
      R"((?:next|related|further) questions|search quer|titre|t.tulo|titolo|titel|étiquettes|etiquetas|schlagw)|)"
      R"(标题|標題|标签|タイトル|タグ|제목|태그|заголов|тег)");
  static const RE2 chat(
      R"((?i)\b(?:chat|convers|dialog|thread|transcript|exchange|discussion|unterhaltung|gespräch|)"
      R"((?:past|previous|following|these) messages)|对话|對話|聊天|会話|チャット|대화|чат|диалог|разговор)");
  static const RE2 work(R"((?i)\b(?:check|verify|prove|solve|debug|implement|mistake|wrong|function|sql|algorithm))");
  static const RE2 speaker(R"((?im)^\W{0,3}(?:user|human|assistant|ai)\W{0,3}:)");
  const auto asks_for_one = [&](std::string_view end) {
    if (!RE2::PartialMatch(end, product)) return false;
    return std::ranges::any_of(split(end, '\n'), [&](std::string_view line) {
      constexpr size_t kLongestLabel = 24;  // A later colon begins the quoted chat.
      line = line.substr(0, line.find(':', kLongestLabel));
      return RE2::PartialMatch(line, product) && !RE2::PartialMatch(line, work) && !RE2::PartialMatch(line, speaker) &&
             (RE2::PartialMatch(line, chat) || RE2::PartialMatch(end, speaker));
    });
  };
  // The request stands before the quoted chat or after it.
  return asks_for_one(text.substr(0, kReach)) ||
         (text.size() > kReach && asks_for_one(text.substr(text.size() - kReach)));
}

}  // namespace reckon::api
