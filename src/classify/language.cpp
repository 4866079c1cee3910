#include "classify/language.h"

#include <array>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"

namespace reckon::classify {
namespace {

struct Script {
  char32_t first;
  char32_t last;
  std::string_view language;
  size_t weight;  // About how many Latin letters one character is worth.
};

constexpr Script kScripts[] = {{0x3040, 0x30FF, "ja", 12}, {0x4E00, 0x9FFF, "zh", 4}, {0xAC00, 0xD7AF, "ko", 4},
                               {0x400, 0x4FF, "ru", 2},    {0x590, 0x5FF, "he", 2},   {0x600, 0x6FF, "ar", 2},
                               {0x900, 0x97F, "hi", 2},    {0xE00, 0xE7F, "th", 2},   {0x1EA0, 0x1EFF, "vi", 16},
                               {0x3AC, 0x3AF, "el", 24},   {0x3CC, 0x3CE, "el", 24},  {0x530, 0x58F, "other", 2},
                               {0x980, 0x18AF, "other", 2}};

// None of these, but for the first list's, is a word in English or a usual name in formulas or code.
constexpr std::pair<std::string_view, std::string_view> kCommonWords[] = {
    {"en", "the of and to is that it for with what how are this you be which can does who when from have my if why"},
    {"de",
     "der das und ist nicht ein eine einen ich wie mit für von zu sind dass auf wenn zeige beweise berechne gibt bitte "
     "mir sie viele"},
    {"fr",
     "le les des est une et que qui pour dans pas je vous il du sur quel quelle qu ce sont avec montrer démontrer "
     "bonjour moi"},
    {"es",
     "el los las es una que qué por para del cuál cómo cuántos se su hay demuestra hola está estás si más números"},
    {"it", "il che di è una sono della gli non quale qual dimostra ciao perché nel più quanti"},
    {"pt", "que não uma para é você são qual como dos das em olá ao quantos números"},
    {"nl", "het een van niet ik dat zijn voor wat hoe hoeveel bewijs"},
    {"pl", "jest się nie że jak czy dla oraz ile jaka udowodnij"},
    {"tr", "bir ve için bu nedir nasıl ile kaç olduğunu"},
    {"id", "yang dan ini itu untuk dengan adalah apa saya tidak berapa bahwa"},
    {"other", "och är att inte hur jag ikke og hvad hva että mikä și este egy hogy jsou"},
};

// Every question passes through here, so words are hashed as they are read, with no copy.
template <class Take>
void for_each_word(std::string_view text, Take take) {
  constexpr uint64_t kMultiplier = 0x9E3779B97F4A7C15;
  uint64_t word = 0;
  for (const char c : text) {
    if (static_cast<unsigned char>(c) >= 0x80 || is_letter(c)) {
      word = (word + static_cast<unsigned char>(lower(c))) * kMultiplier;
    } else if (word != 0) {
      take(std::exchange(word, 0));
    }
  }
  if (word != 0) take(word);
}

struct CommonWord {
  uint64_t word = 0;
  size_t language = 0;
};
// A table with open addressing, which is less than half full.
using CommonWords = std::array<CommonWord, 512>;
size_t first_slot(uint64_t word) { return word >> 55; }

const CommonWords& common_words() {
  static const CommonWords table = [] {
    CommonWords words;
    for (size_t i = 0; i < std::size(kCommonWords); ++i) {
      for_each_word(kCommonWords[i].second, [&](uint64_t word) {
        size_t slot = first_slot(word);
        while (words[slot].word != 0) slot = (slot + 1) % words.size();
        words[slot] = {word, i};
      });
    }
    return words;
  }();
  return table;
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}

std::string_view by_words(std::string_view text) {
  const CommonWords& common = common_words();
  std::array<size_t, std::size(kCommonWords)> counts{};
  for_each_word(text, [&](uint64_t word) {
    for (size_t slot = first_slot(word); common[slot].word != 0; slot = (slot + 1) % common.size())
      counts[common[slot].language] += common[slot].word == word ? 1 : 0;
  });
  const auto best = std::ranges::max_element(counts);
  // One common word is enough beside a letter that English lacks.
  const bool has_accent = std::ranges::any_of(text, [](char c) { return c >= '\xC3' && c <= '\xC5'; });
  return *best >= (has_accent ? 1 : 2) ? kCommonWords[best - counts.begin()].first : kEnglish;
}

}  // namespace

std::string_view language_of(std::string_view text) {
  constexpr size_t kReadBytes = 600;
  text = text.substr(0, utf8::boundary(text, kReadBytes));
  if (is_ascii(text)) return by_words(text);
  std::array<size_t, std::size(kScripts)> weights{};
  size_t latin = 0;
  for (size_t at = 0; at < text.size();) {
    const char32_t c = utf8::next(text, at);
    latin += c < 0x80 && is_letter(static_cast<char>(c)) ? 1 : 0;
    for (size_t i = 0; c >= 0x80 && i < weights.size(); ++i)
      weights[i] += c >= kScripts[i].first && c <= kScripts[i].last ? kScripts[i].weight : 0;
  }
  const auto best = std::ranges::max_element(weights);
  return *best > latin ? kScripts[best - weights.begin()].language : by_words(text);
}

bool has_other_language(std::string_view text) {
  size_t letters = 0;
  for (size_t at = 0; at < text.size() && letters < 2;) {
    const char32_t c = utf8::next(text, at);
    const auto has_it = [c](const Script& script) { return c >= script.first && c <= script.last; };
    letters += c >= 0x80 && std::ranges::any_of(kScripts, has_it) ? 1 : 0;
  }
  return letters >= 2 || language_of(text) != kEnglish;
}

}  // namespace reckon::classify
