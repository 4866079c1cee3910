// The built-in patterns, over bytes. Where two match alike, the earlier gives the type.
#pragma once

#include <string_view>

#include "classify/checksums.h"

namespace reckon::classify {

struct PatternRow {
  std::string_view type;
  std::string_view regex;  // The value is its first group, if it has one.
  bool (*check)(std::string_view) = nullptr;
  std::string_view cue{};  // Must come shortly before, in any letter case.
};

// Words that make the number after them impersonal.
constexpr std::string_view kImpersonalCue =
    R"(\b(?:order|invoice|tracking|ticket|version|ver|v|build|release|commit|sha\d*|md5|hash|checksum|isbn|sku|part|)"
    R"(serial|timestamp|epoch|(?:request|trace|job|transaction)[ _-]?id|uuid|section|po|shipment|firmware|chrome))"
    R"((?:[ _-]?(?:number|no|num|id|code|ref|is|was))*\W{0,5}(?:[a-z]{1,4}-)?$)";

// Words after which four numbers with dots are a version, and not an address.
constexpr std::string_view kVersionCue =
    R"((?:version\w*|(?:up|down)grad\w+(?: \w+){0,2})\W{0,3}(?:(?:from|to) )?(?:[\d.]+ (?:to|->) )?$)";

constexpr std::string_view kCardShapes = R"(\d{4}[ .-]\d{4}[ .-]\d{4}[ .-]\d{4}|\d{4}[ -]\d{6}[ -]\d{4,5}|\d{12,19})";

// clang-format off
constexpr PatternRow kPatternTable[] = {
  {"SECRET", R"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w\s+/=:,]*(?:-----END [A-Z ]+-----)?)"},
  {"SECRET", R"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})"},
  {"SECRET", R"((?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|SG\.[\w-]{20,}\.[\w-]{20,})"},
  {"SECRET", R"((?:gh[pousr]_|github_pat_|hf_|npm_|[sr]k_(?:live|test)_|whsec_)\w{20,})"},
  {"SECRET", R"((?:sk-|glpat-|xox[abprs]-|pypi-)[\w-]{20,})", check::secret},
  {"SECRET", R"([a-z]://[^\s:/@]+:([^\s/@$<{]{3,})@)"},
  {"SECRET", R"(Bearer ([\w.~+/-]{20,}=*))", check::secret},
  {"SECRET", R"((?i:authorization)["']?(?::|,| =) ?["']?(?i:basic|bearer|token|apikey|negotiate) ([\w.~+/:-]{8,}=*))", check::literal_secret},
  {"SECRET", R"((?i:passw(?:or)?d|passphrase|pwd|[_-]pass|secret|(?:api|access|secret|private|account|auth)[_ -]?key|[_-]token)["']? ?(?::|=>?) ?["']?([^\s"',;]{6,}))", check::secret},
  {"SECRET", R"((?i:passw(?:or)?d|passphrase|pwd|secret|secret[_-]?key)["']? ?(?::|=>?) ?["']([^\n"']{6,})["'])", check::secret},
  {"SECRET", R"((?:PASSW(?:OR)?D|PASSPHRASE|_PASS|_PWD|SECRET|_TOKEN|(?:API|ACCESS|SECRET|PRIVATE)_?KEY)=["']?([^\s"';]{6,}))", check::literal_secret},
  {"SECRET", R"(; ?(?i:pwd|password)=([^;\n"']{3,})[;"'\n])", check::literal_secret},
  {"SECRET", R"(curl(?: |\\\n)(?:[^\n|;]|\\\n)*?(?:-[a-zA-Z]*[uU]|--(?:proxy-)?user)[ =]?["']?[\w.@\\-]*:([^\s"']{3,}))", check::literal_secret},
  {"SECRET", R"((?:--(?:[a-z]+-)?password[ =]|--(?:token|api-key|secret)=|sshpass -p ?|mysql\w* (?:[^\n|;]*? )?-p|machine \S+\s+login \S+\s+password )["']?([^\s"'-][^\s"']{3,}))", check::literal_secret},
  {"SECRET", R"((?:--(?:token|api-key|secret) |redis-cli [^\n|;]*?-a |(?i:cookie): [^\n]*?(?i:sess\w*|sid|token)=)["']?([^\s"';]{8,}))", check::secret},
  {"SECRET", R"(<(?i:password|secret|apikey)>([^<\s]{4,})</)", check::literal_secret},
  {"EMAIL_ADDRESS", R"((?:\w|[\xc3-\xd3][\x80-\xbf])(?:[\w.%+-]|'\w|[\xc3-\xd3][\x80-\xbf])*@(?:(?:[A-Za-z0-9-]|[\xc3-\xd3][\x80-\xbf])+\.)+[A-Za-z]{2,})", check::email},
  {"EMAIL_ADDRESS", R"([\w.+-]+ ?[\[(](?i:at)[\])] ?[\w-]+(?:(?: ?[\[(](?i:dot)[\])] ?|\.)[\w-]+)+)"},
  {"IBAN_CODE", R"([A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]{4}){2,7}(?:[ -]?[A-Za-z0-9]{1,4})?)", check::iban},
  {"CREDIT_CARD", kCardShapes, check::card},
  {"CREDIT_CARD", kCardShapes, nullptr, R"(\b(?:(?:credit|debit|payment)[ _]?card|card[ _]?(?:number|no)|visa|mastercard|amex))"},
  {"US_ITIN", R"(9\d\d-[5-9]\d-\d{4})", nullptr, "itin|tax"},
  {"US_SSN", R"(\d{3}-\d\d-\d{4})", check::us_ssn},
  {"US_SSN", R"(\d{3}[ .-]?\d\d[ .-]?\d{4})", nullptr, R"(ssn|social[ _]security)"},
  {"UK_NHS", R"(\d{3}[ -]?\d{3}[ -]?\d{4})", check::uk_nhs, "nhs"},
  {"UK_NINO", R"([A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D])"},
  {"CA_SIN", R"(\d{3}[ -]?\d{3}[ -]?\d{3})", check::luhn, R"(\bsin\b|social insurance)"},
  {"AU_TFN", R"(\d{3}[ -]?\d{3}[ -]?\d{3})", check::australian_tfn, "tfn|tax file"},
  {"IN_AADHAAR", R"([2-9]\d{3}[ -]?\d{4}[ -]?\d{4})", check::aadhaar, "aadhaa?r|uidai"},
  {"IN_PAN", R"([A-Z]{3}[PCHFT][A-Z]\d{4}[A-Z])"},
  {"ES_NIF", R"(\d{8}-?[A-Z])", check::spanish_id},
  {"ES_NIE", R"([XYZ]-?\d{7}-?[A-Z])", check::spanish_id},
  {"IT_FISCAL_CODE", R"([A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z])"},
  {"PL_PESEL", R"(\d{11})", check::pesel, "pesel"},
  {"DE_TAX_ID", R"(\d\d ?\d{3} ?\d{3} ?\d{3})", check::german_tax_id, "steuer|tax|idnr"},
  {"BR_CPF", R"(\d{3}\.\d{3}\.\d{3}-\d\d)", check::cpf},
  {"CN_RESIDENT_ID", R"([1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx])", check::chinese_id},
  {"US_PASSPORT", R"([A-Z]{0,2}\d{6,9})", nullptr, "passport"},
  {"US_DRIVER_LICENSE", R"([A-Z]{0,2}\d{3}[\d-]{2,14}\d)", nullptr, R"(driv\S*[ _]licen[cs]e)"},
  {"US_BANK_NUMBER", R"(\d{9})", check::us_routing, R"(routing|\baba\b)"},
  {"US_BANK_NUMBER", R"(\d{8,17})", nullptr, R"((?:bank|checking|savings)[ _]acc|account[ _](?:number|no))"},
  {"CRYPTO", R"(bc1[ac-hj-np-z02-9]{38,}|0x[0-9a-fA-F]{40})", nullptr, "wallet|btc|bitcoin|eth"},
  {"IP_ADDRESS", R"(\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3})", check::ip_address},
  {"IP_ADDRESS", R"([0-9a-fA-F]{3,4}(?:::?[0-9a-fA-F]{1,4}){2,7})", check::ip_address},
  {"MAC_ADDRESS", R"([0-9a-fA-F]{2}(?::[0-9a-fA-F]{2}){5})"},
  {"PHONE_NUMBER", R"(\+[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?)?\d+(?:[ .-]\d+){0,5}(?: ?x\d{1,5})?)", check::phone},
  {"PHONE_NUMBER", R"((?:1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}(?: ?x\d{1,5})?)"},
  {"PHONE_NUMBER", R"(0[1-9]\d{1,3} \d{3,4} \d{3,4}|0[1-9]\d{0,2}(?: \d{2,3}){2}(?: \d\d){1,2})", check::phone},
  {"PHONE_NUMBER", R"((?:\(\d{2,5}\) ?)?\d{2,}(?:[ .-]\d{2,}){0,4})", check::phone,
   R"((?:phone|\btel|\bfax|mobile|\bcell|whatsapp|(?:call|text|reach) (?:me|us|him|her) (?:at|on))(?:[ _](?:number|no|is))*\W{0,5}$)"},
};
// clang-format on

}  // namespace reckon::classify
