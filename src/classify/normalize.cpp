#include "classify/normalize.h"

#include <utf8proc.h>

#include <array>

#include "base/text.h"
#include "base/utf8.h"
#include "classify/encodings.h"
#include "encoder/tokenizer/unicode.h"

namespace reckon::classify {
namespace {

constexpr size_t kMostMarks = 2;
constexpr size_t kLongestDecomposition = 4;
constexpr size_t kShortestHiddenText = 4;
constexpr size_t kWordReach = 32;

constexpr std::u32string_view kLookAlikes = U"аеорсухіјѕԁһԛԝкмтАВЕКМНОРСТХУІЈЅαεορνυικτΑΒΕΖΗΙΚΜΝΟΡΤΥΧɡɑոսօ";
constexpr std::string_view kLookedLike = "aeopcyxijsdhqwkmtABEKMHOPCTXYIJSaeopvuiktABEZHIKMNOPTYXganuo";
static_assert(kLookAlikes.size() == kLookedLike.size());
constexpr std::u32string_view kSmallCapitals = U"ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ";

constexpr std::array<bool, 256> kNeedsLook = [] {
  std::array<bool, 256> table{};
  for (size_t c = 0; c < table.size(); ++c) {
    table[c] = c >= 0x7F || (c < ' ' && !is_space(static_cast<char>(c))) || c == '\\' || c == '%' || c == '&';
  }
  return table;
}();

// Tag characters spell ASCII, and each variation selector can carry a byte.
std::optional<char> hidden_byte(char32_t c) {
  if (c >= 0xE0020 && c <= 0xE007E) return static_cast<char>(c - 0xE0000);
  if (c >= 0xFE00 && c <= 0xFE0F) return static_cast<char>(c - 0xFE00);
  if (c >= 0xE0100 && c <= 0xE01EF) return static_cast<char>(c - 0xE0100 + 16);
  return std::nullopt;
}

// Decimal digits come in runs of ten, some of which follow each other.
char digit_of(char32_t c) {
  char32_t zero = c;
  while (utf8proc_category(static_cast<int32_t>(zero - 1)) == UTF8PROC_CATEGORY_ND) --zero;
  return static_cast<char>('0' + (c - zero) % 10);
}

class Normalizer {
 public:
  explicit Normalizer(std::string_view text) : text_(text) {
    const std::string_view start = trim(text.substr(0, kWordReach));
    is_json_ = start.starts_with('{') || start.starts_with('[');
    out_.text.reserve(text.size());
  }

  Normalized run() {
    for (size_t at = 0; at < text_.size();) {
      size_t end = at;
      while (end < text_.size() && !kNeedsLook[static_cast<unsigned char>(text_[end])]) ++end;
      out_.text.append(text_, at, end - at);
      if (end > at) marks_ = 0;
      at = end < text_.size() ? read_character(end) : end;
    }
    for (Decoded& decoded : find_encoded(out_.text))
      hidden_.push_back({out_.offsets.origin(decoded.span), std::move(decoded.text)});
    for (const Decoded& decoded : hidden_) {
      if (decoded.text.size() < kShortestHiddenText) continue;
      out_.offsets.mark(out_.text.size(), decoded.span);
      append(out_.text, '\n', decoded.text);
    }
    return std::move(out_);
  }

 private:
  size_t read_character(size_t begin) {
    size_t end = begin;
    const char32_t c = read_escaped(text_, end, is_json_);
    const size_t before = out_.text.size();
    if (const auto byte = hidden_byte(c)) {
      if (hidden_.empty() || hidden_.back().span.end != begin) hidden_.push_back({span_of(begin, end)});
      hidden_.back().span.end = static_cast<uint32_t>(end);
      hidden_.back().text += *byte;
    } else {
      write_plain(c, begin, end);
    }
    if (std::string_view(out_.text).substr(before) != text_.substr(begin, end - begin)) {
      out_.offsets.mark(before, span_of(begin, end));
      out_.offsets.mark(out_.text.size(), span_of(end, end));
    }
    return end;
  }

  [[nodiscard]] bool is_in_latin_word(size_t begin, size_t end) const {
    while (begin > 0 && end - begin < kWordReach && text_[begin - 1] < 0) --begin;
    for (size_t steps = 0; end < text_.size() && steps < kWordReach && text_[end] < 0; ++steps) ++end;
    return (begin > 0 && is_letter(text_[begin - 1])) || (end < text_.size() && is_letter(text_[end]));
  }

  void write_plain(char32_t c, size_t begin, size_t end) {
    const utf8proc_property_t& facts = *utf8proc_get_property(static_cast<int32_t>(c));
    const bool is_stroke = c >= 0x332 && c <= 0x338;
    marks_ = facts.category == UTF8PROC_CATEGORY_MN ? marks_ + 1 : 0;
    if (c < 0x7F && (c >= ' ' || is_space(static_cast<char>(c)))) return out_.text.push_back(static_cast<char>(c));
    if (facts.category == UTF8PROC_CATEGORY_ZL || facts.category == UTF8PROC_CATEGORY_ZP || c == 0x85)
      return out_.text.push_back('\n');
    if (facts.ignorable != 0 || encoder::unicode::is_control(c) || c == utf8::kReplacement || is_stroke ||
        marks_ > kMostMarks)
      return;
    if (facts.category == UTF8PROC_CATEGORY_ZS || c == 0x2800) return out_.text.push_back(' ');
    if (facts.category == UTF8PROC_CATEGORY_ND) return out_.text.push_back(digit_of(c));
    if ((c >= 0x2010 && c <= 0x2013) || c == 0x2212) return out_.text.push_back('-');
    if (c < 0x3000 || c > 0xA000) {
      if (const size_t at = kSmallCapitals.find(c); at != std::string_view::npos)
        return out_.text.push_back(static_cast<char>('a' + at));
      if (const size_t at = kLookAlikes.find(c); at != std::string_view::npos && is_in_latin_word(begin, end))
        return out_.text.push_back(kLookedLike[at]);
    }
    parts_.clear();
    if (facts.decomp_type != 0) encoder::unicode::push_decomposed(c, {}, /*compatible=*/true, parts_);
    if (parts_.empty() || parts_.size() > kLongestDecomposition) return utf8::append(out_.text, c);
    for (const encoder::unicode::Character& part : parts_) utf8::append(out_.text, part.c);
  }

  std::string_view text_;
  bool is_json_;
  Normalized out_;
  std::vector<Decoded> hidden_;
  std::vector<encoder::unicode::Character> parts_;
  size_t marks_ = 0;
};

}  // namespace

void OffsetMap::mark(size_t at, Span origin) {
  if (anchors_.back().at == at) anchors_.pop_back();
  anchors_.push_back({static_cast<uint32_t>(at), origin});
}

Span OffsetMap::origin(Span normalized) const {
  const auto of_byte = [&](uint32_t at) {
    const Anchor& anchor = *(std::ranges::upper_bound(anchors_, at, {}, &Anchor::at) - 1);
    const uint32_t same = anchor.origin.begin + at - anchor.at;
    return anchor.origin.size() > 0 ? anchor.origin : Span{same, same + 1};
  };
  const Span first = of_byte(normalized.begin);
  const Span last = of_byte(normalized.end - 1);
  // A span that runs on into the added text, which belongs further back, keeps to what it starts in.
  return {first.begin, std::max(first.end, last.end)};
}

Normalized normalize(std::string_view text) { return Normalizer(text).run(); }

}  // namespace reckon::classify
