#include "classify/checksums.h"

#include <re2/re2.h>

#include <arpa/inet.h>

#include <set>

#include "base/text.h"

namespace reckon::classify::check {
namespace {

std::string compact(std::string_view text) {
  std::string kept = lower(text);
  std::erase_if(kept, [](char c) { return !is_letter(c) && !is_digit(c); });
  return kept;
}

// The sum of each digit times its weight, for as many as there are weights.
int weigh(std::string_view value, std::initializer_list<int> weights) {
  const std::string digits = digits_of(value);
  int sum = 0;
  for (size_t i = 0; i < std::min(digits.size(), weights.size()); ++i) sum += (digits[i] - '0') * weights.begin()[i];
  return sum;
}

}  // namespace

std::string digits_of(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return !is_digit(c); });
  return digits;
}

bool luhn(std::string_view value) {
  const std::string digits = digits_of(value);
  int sum = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    const int digit = (digits[digits.size() - 1 - i] - '0') << (i % 2);
    sum += digit / 10 + digit % 10;
  }
  return sum > 0 && sum % 10 == 0;
}

bool card(std::string_view value) {
  const std::string digits = digits_of(value);
  const int prefix = parse_number<int>(digits.substr(0, 2)).value_or(0);
  const bool is_usual = digits.size() == 16 && prefix >= 22 && prefix <= 69 && prefix != 28 && prefix != 29;
  const bool is_visa = prefix / 10 == 4 && (digits.size() == 13 || digits.size() == 19);
  return (is_usual || is_visa || (prefix / 10 == 3 && (digits.size() == 14 || digits.size() == 15))) && luhn(digits);
}

bool iban(std::string_view value) {
  constexpr std::string_view kCountries =
      "ad ae al at az ba be bg bh br by ch cr cy cz de dk do ee eg es fi fo fr gb ge gi gl gr gt hr hu ie il iq is it "
      "jo "
      "kw kz lb lc li lt lu lv mc md me mk mr mt mu nl no pk pl ps pt qa ro rs ru sa sc se si sk sm st sv tl tn tr ua "
      "va vg xk";
  const std::string plain = compact(value);
  if (plain.size() < 15 || kCountries.find(plain.substr(0, 2)) == std::string_view::npos) return false;
  int rest = 0;
  for (const char c : plain.substr(4) + plain.substr(0, 4))
    rest = (is_digit(c) ? rest * 10 + c - '0' : rest * 100 + c - 'a' + 10) % 97;
  return rest == 1;
}

bool us_ssn(std::string_view value) {
  const std::string digits = digits_of(value);
  return !digits.starts_with("000") && !digits.starts_with("666") && digits.substr(3, 2) != "00" &&
         !digits.ends_with("0000");
}

bool us_routing(std::string_view value) { return weigh(value, {3, 7, 1, 3, 7, 1, 3, 7, 1}) % 10 == 0; }
bool uk_nhs(std::string_view value) { return weigh(value, {10, 9, 8, 7, 6, 5, 4, 3, 2, 1}) % 11 == 0; }
bool pesel(std::string_view value) { return weigh(value, {1, 3, 7, 9, 1, 3, 7, 9, 1, 3, 1}) % 10 == 0; }
bool australian_tfn(std::string_view value) { return weigh(value, {1, 4, 3, 7, 5, 8, 6, 9, 10}) % 11 == 0; }

// Verhoeff's check: a product in the dihedral group of order ten, of digits permuted by their place.
bool aadhaar(std::string_view value) {
  const std::string digits = digits_of(value);
  int product = 0;
  for (size_t place = 0; place < digits.size(); ++place) {
    int digit = digits[digits.size() - 1 - place] - '0';
    for (size_t i = 0; i < place % 8; ++i) digit = "1576283094"[digit] - '0';
    product = (product < 5 ? product + digit : product + 10 - digit) % 5 + ((product < 5) == (digit < 5) ? 0 : 5);
  }
  return product == 0;
}

bool spanish_id(std::string_view value) {
  std::string plain = compact(value);
  if (is_letter(plain[0])) plain[0] = static_cast<char>(plain[0] - 'x' + '0');
  return "trwagmyfpdxbnjzsqvhlcke"[parse_number<size_t>(digits_of(plain)).value_or(0) % 23] == plain.back();
}

bool cpf(std::string_view value) {
  const std::string digits = digits_of(value);
  return weigh(value, {10, 9, 8, 7, 6, 5, 4, 3, 2}) * 10 % 11 % 10 == digits[9] - '0' &&
         weigh(value, {11, 10, 9, 8, 7, 6, 5, 4, 3, 2}) * 10 % 11 % 10 == digits[10] - '0';
}

bool chinese_id(std::string_view value) {
  return "10x98765432"[weigh(value, {7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2}) % 11] == lower(value.back());
}

bool german_tax_id(std::string_view value) {
  const std::string digits = digits_of(value);
  int product = 10;
  for (const char c : digits.substr(0, 10)) product = ((c - '0' + product + 9) % 10 + 1) * 2 % 11;
  return (11 - product) % 10 == digits[10] - '0';
}

bool email(std::string_view value) {
  const std::string ending = lower(value.substr(value.rfind('.') + 1));
  return !value.starts_with("git@") &&
         !std::set<std::string>{"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "service"}.contains(ending);
}

bool phone(std::string_view value) {
  const size_t digits = digits_of(value).size();
  const bool is_decimal = std::ranges::count(value, '.') == 1 && value.find_first_of(" -(") == std::string_view::npos;
  return digits >= (value[0] == '+' ? 9 : 7) && digits <= 15 && !is_decimal;
}

bool ip_address(std::string_view value) {
  const std::string text(value);
  unsigned char bytes[16];
  if (inet_pton(AF_INET, text.c_str(), bytes) == 1) return bytes[0] != 0 && bytes[0] != 127 && bytes[0] != 255;
  return inet_pton(AF_INET6, text.c_str(), bytes) == 1;
}

bool literal_secret(std::string_view value) {
  static const RE2 stand_in(R"([$%<{\[(/~*].*|[\w.]+[(\[].*|[A-Z]+(?:_[A-Z]+)*|[A-Za-z_]+(?:\.[A-Za-z_]+)+|.*\$\{.*|)"
                            R"((?i:true|false|none|null|your.*|x+|(?:my|the)?[_-]?(?:pass(?:word)?|token|secret)|)"
                            R"(header|scheme|option|flag|argument)\W*)");
  return !RE2::FullMatch(value, stand_in);
}

bool secret(std::string_view value) {
  return literal_secret(value) && std::ranges::any_of(value, is_digit) && std::ranges::any_of(value, is_letter);
}

}  // namespace reckon::classify::check
