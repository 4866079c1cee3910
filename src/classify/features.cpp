#include "classify/features.h"

#include <bitset>

#include "base/hash.h"
#include "base/text.h"
#include "base/utf8.h"
#include "encoder/tokenizer/unicode.h"

namespace reckon::classify {
namespace {

constexpr float kWordWeight = 1;
constexpr float kPairWeight = 0.6F;
constexpr float kLettersWeight = 0.4F;
constexpr size_t kExcerptStart = 1500;
constexpr size_t kExcerptEnd = 500;

// From here up, Unicode is symbols and scripts that do not space their words, so each character stands alone.
constexpr char32_t kFirstLoneCharacter = 0x2000;

enum class Kind : uint8_t { kSpace, kLetter, kDigit, kAlone };

Kind kind_of(char32_t c) {
  if (c >= 0x80) {
    if (c == 0xA0) return Kind::kSpace;
    return c >= 0xC0 && c < kFirstLoneCharacter && c != U'×' && c != U'÷' ? Kind::kLetter : Kind::kAlone;
  }
  const auto ascii = static_cast<char>(c);
  if (is_letter(ascii)) return Kind::kLetter;
  if (is_digit(ascii)) return Kind::kDigit;
  return ascii <= ' ' ? Kind::kSpace : Kind::kAlone;
}

class Extractor {
 public:
  std::vector<Feature> run(std::string_view text) {
    features_.reserve(text.size());
    for (size_t at = 0; at < text.size();) {
      const char32_t c = utf8::next(text, at);
      if (c < 0xC0) {
        read(c);
        continue;
      }
      // Accents are dropped, so that it does not matter whether they come as characters of their own.
      parts_.clear();
      encoder::unicode::push_decomposed(c, {}, /*compatible=*/false, parts_);
      for (const encoder::unicode::Character& part : parts_) {
        if (part.combining_class == 0) read(part.c);
      }
    }
    end_word();
    return std::move(features_);
  }

 private:
  void read(char32_t c) {
    const Kind kind = kind_of(c);
    if (kind != kind_ || kind == Kind::kAlone) end_word();
    kind_ = kind;
    // Only the shape of a number says anything about the subject.
    if (kind != Kind::kSpace) add_character(kind == Kind::kDigit ? U'0' : c);
  }

  void add(uint64_t hash, float weight) {
    const auto bucket = static_cast<uint32_t>(Random::mix(hash) % kBuckets);
    if (seen_[bucket]) return;
    seen_[bucket] = true;
    features_.push_back({bucket, weight});
  }

  void add_character(char32_t c) {
    const uint64_t folded = c < 0x80 ? static_cast<uint64_t>(lower(static_cast<char>(c))) : c;
    word_ = (word_ + folded) * 0x100000001B3ULL;
    if (kind_ == Kind::kLetter && length_ >= 3) {
      if (length_ == 3) add(last_four_, kLettersWeight);  // With the mark for the word's start.
      add(last_four_ << 16 | folded, kLettersWeight);
    }
    last_four_ = last_four_ << 16 | folded;
    ++length_;
  }

  void end_word() {
    if (length_ == 0) return;
    if (kind_ == Kind::kLetter && length_ > 3) add(last_four_ << 16 | '>', kLettersWeight);
    add(word_, kWordWeight);
    add(Random::mix(previous_word_ + 1) + word_, kPairWeight);
    previous_word_ = std::exchange(word_, 0);
    last_four_ = '<';
    length_ = 0;
  }

  std::vector<Feature> features_;
  std::vector<encoder::unicode::Character> parts_;
  std::bitset<kBuckets> seen_;
  Kind kind_ = Kind::kSpace;
  uint64_t word_ = 0;
  uint64_t previous_word_ = 0;
  uint64_t last_four_ = '<';
  size_t length_ = 0;
};

}  // namespace

std::vector<Feature> extract_features(std::string_view text) { return Extractor().run(text); }

std::string excerpt(std::string_view text) {
  text = trim(text);
  if (text.size() <= kExcerptStart + kExcerptEnd) return std::string(text);
  return concat(text.substr(0, utf8::boundary(text, kExcerptStart)), "\n",
                text.substr(utf8::boundary(text, text.size() - kExcerptEnd)));
}

}  // namespace reckon::classify
