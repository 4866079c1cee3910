#include "cache/wording.h"

#include <re2/re2.h>

#include "base/text.h"
#include "classify/stem.h"

namespace reckon::cache {
namespace {

// A rewording adds, drops and moves these freely.
constexpr std::string_view kFunctionWords =
    " a an the is are was were be been am do does did have has had of to in on for with at as and what which how can "
    "could would should will i you me my your we our it its this that there some any if please s re ve ll d m ";
constexpr std::string_view kNegations = " not no never none nothing nobody neither nor without cannot ";
constexpr std::string_view kDecisiveWords =
    " zero two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion first "
    "second third half twice he she him her his by from or only except why before after above below under up down off "
    "left right more less fewer most least last next today tomorrow yesterday ";
// Each stem of these stands against another that is in the list, or against the same with "un" or "de" before it.
constexpr std::string_view kDecisiveStems =
    " enabl disabl allow block add remov delet start stop open clos increas decreas buy sell import export upload "
    "download upgrad downgrad encrypt decrypt encod decod install uninstall lock unlock subscrib unsubscrib activat "
    "deactivat ascend descend maximum minimum ";

struct Term {
  std::string text;
  bool is_decisive;  // The other question must have it too.
};

void add_word(std::string_view word, bool opens_sentence, std::vector<Term>& terms) {
  const std::string plain = lower(word);
  const std::string_view stem = classify::stem(plain);
  const bool has_later_capital = word.substr(1) != std::string_view(plain).substr(1);
  const bool is_name = has_later_capital || (word[0] != plain[0] && !opens_sentence && word != "I");
  if (lists_word(kNegations, plain)) return terms.push_back({"not", true});
  if (is_name || !lists_word(kFunctionWords, plain)) {
    terms.push_back(
        {std::string(stem), is_name || lists_word(kDecisiveWords, plain) || lists_word(kDecisiveStems, stem)});
  }
}

std::vector<Term> terms_of(std::string_view text) {
  static const RE2 piece(
      // Quoted text, an indented line, a number, or the name of a thing in a program: all are compared byte for byte.
      R"re(("[^"]*"|“[^”]*”|`+[^`]*`+|[ \n]'[^']*'\B|\n[ \t]+[^\n]*|\w+(?:[./_]\w+|[,:]\d+)+|\w*[\d_]\w*!?|\w-\w\b))re"
      R"re(|((?i:[a-z]*n(?:'|’)t\b))|([A-Za-z]+)(?:-\b|'|’)?|([.?!:\n])|[\s,;]|((?s:.)))re");
  std::vector<Term> terms;
  re2::StringPiece rest(text.data(), text.size());
  std::string literal;
  std::string negation;
  std::string word;
  std::string stop;
  std::string symbol;
  bool opens_sentence = true;
  while (RE2::Consume(&rest, piece, &literal, &negation, &word, &stop, &symbol)) {
    if (!literal.empty() || !symbol.empty()) terms.push_back({literal + symbol, true});
    if (!negation.empty()) terms.push_back({"not", true});
    if (!word.empty()) add_word(word, opens_sentence, terms);
    opens_sentence = !stop.empty() || (opens_sentence && literal.empty() && negation.empty() && word.empty());
  }
  if (!rest.empty()) terms.push_back({std::string(rest.data(), rest.size()), true});  // It is not UTF-8.
  return terms;
}

std::vector<std::string_view> compared_terms(const std::vector<Term>& own, const std::vector<Term>& other) {
  std::vector<std::string_view> kept;
  for (const Term& term : own) {
    if (term.is_decisive || std::ranges::count(other, term.text, &Term::text) > 0) kept.push_back(term.text);
  }
  return kept;
}

}  // namespace

bool has_same_terms(std::string_view a, std::string_view b) {
  const std::vector<Term> of_a = terms_of(a);
  const std::vector<Term> of_b = terms_of(b);
  return compared_terms(of_a, of_b) == compared_terms(of_b, of_a);
}

}  // namespace reckon::cache
