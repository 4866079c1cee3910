// Placeholders for personal data. They are numbered as values first appear, and a conversation only grows at its end,
// so each request masks the earlier turns exactly as the last did and the replica's prefix cache survives.
#pragma once

#include <list>
#include <set>
#include <unordered_map>

#include "api/restore.h"
#include "api/rewrite.h"
#include "base/ids.h"

namespace reckon::guards {

// Placeholders for metadata such as `user`. Each is a keyed hash of its value, so that it still tells callers apart,
// and is the same in every request of the tenant.
class Pseudonyms {
 public:
  // Without a secret the key is random, and lasts as long as the process.
  Pseudonyms(std::string_view secret, TenantId tenant) : secret_(secret), tenant_(tenant) {}

  std::string pseudonym(std::string_view type, std::string_view value);
  api::MaskedValues take() { return std::move(masked_); }

 private:
  std::string_view secret_;
  TenantId tenant_;
  api::MaskedValues masked_;
};

class Placeholders {
 public:
  // For a conversation whose earlier turns are stored on a replica: what they hold, or where to number from if that is
  // forgotten.
  explicit Placeholders(const api::MaskedValues* earlier = nullptr, size_t first_number = 1);

  // Adds every other place in `text` that has a value masked here or before, which the encoder may have missed.
  void add_repeats(std::string_view text, std::vector<api::Replacement>& replacements);
  // A JSON number gets another placeholder than the same digits in text, so that each can be restored as it was.
  std::string placeholder(std::string_view type, std::string_view value, bool is_json_number = false);
  api::MaskedValues take() { return std::move(masked_); }

 private:
  struct Known {
    std::string value;
    std::string type;
    size_t lead;  // Bytes before its first word.
  };

  void learn(std::string_view type, std::string_view value);

  size_t first_number_;
  api::MaskedValues masked_;
  std::unordered_map<std::string, std::string> by_value_;
  std::map<std::string, size_t, std::less<>> counts_;
  std::set<std::string, std::less<>> taken_;  // Written by the client itself.
  std::unordered_map<std::string, std::list<Known>> by_first_word_;
};

}  // namespace reckon::guards
