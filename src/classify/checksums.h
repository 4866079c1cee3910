// Checks on what a pattern has matched. Spaces and punctuation in the value are ignored.
#pragma once

#include <string>

namespace reckon::classify::check {

std::string digits_of(std::string_view text);

bool luhn(std::string_view value);
bool card(std::string_view value);  // Luhn, and an issuer's prefix and length.
bool iban(std::string_view value);
bool us_ssn(std::string_view value);
bool us_routing(std::string_view value);
bool uk_nhs(std::string_view value);
bool aadhaar(std::string_view value);
bool spanish_id(std::string_view value);
bool pesel(std::string_view value);
bool cpf(std::string_view value);
bool chinese_id(std::string_view value);
bool australian_tfn(std::string_view value);
bool german_tax_id(std::string_view value);

bool email(std::string_view value);
bool phone(std::string_view value);
bool ip_address(std::string_view value);  // Of some machine: not loopback, a mask or unspecified.
bool secret(std::string_view value);
bool literal_secret(std::string_view value);  // Where nothing else can stand, but for a variable or an example.      //
                                              // Not a variable's name or a placeholder.

}  // namespace reckon::classify::check
