#include "classify/language.h"

#include <array>
#include <unordered_map>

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

const std::unordered_multimap<std::string_view, size_t>& word_index() {
  static const auto index = [] {
    std::unordered_multimap<std::string_view, size_t> words;
    for (size_t i = 0; i < std::size(kCommonWords); ++i) {
      for (const std::string_view word : split(kCommonWords[i].second, ' ')) words.emplace(word, i);
    }
    return words;
  }();
  return index;
}

std::string_view by_words(std::string_view text) {
  std::string plain = lower(text);
  std::ranges::replace_if(plain, [](char c) { return c > 0 && !is_letter(c); }, ' ');
  std::array<size_t, std::size(kCommonWords)> counts{};
  for (const std::string_view word : split(plain, ' ')) {
    for (auto [at, end] = word_index().equal_range(word); at != end; ++at) ++counts[at->second];
  }
  const auto best = std::ranges::max_element(counts);
  // One common word is enough beside a letter that English lacks.
  const bool has_accent = text.find_first_of("\xC3\xC4\xC5") != std::string_view::npos;
  return *best >= (has_accent ? 1 : 2) ? kCommonWords[best - counts.begin()].first : kEnglish;
}

}  // namespace

std::string_view language_of(std::string_view text) {
  constexpr size_t kReadBytes = 600;
  text = text.substr(0, utf8::boundary(text, kReadBytes));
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
