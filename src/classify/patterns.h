// Personal data that has a form: the built-in patterns and a user's own. Safe to use from many threads.
#pragma once

#include <memory>

#include "classify/normalize.h"
#include "config/guards.h"

namespace reckon::classify {

struct PiiSpan {
  Span span;
  std::string type;
  float score = 1;
};

class Patterns {
 public:
  explicit Patterns(const config::PiiPatterns& own);
  ~Patterns();

  // In order, without overlaps, and in time linear in the text. It stops at `most`.
  [[nodiscard]] std::vector<PiiSpan> find(std::string_view text, size_t most) const;
  // Whether something that the encoder found has the form of its type, and is not an order number or the like.
  [[nodiscard]] bool is_plausible(std::string_view text, const PiiSpan& found) const;
  [[nodiscard]] bool is_allowed(std::string_view value) const;
  [[nodiscard]] std::vector<std::string> types() const;

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

// Sorts the spans and joins those that overlap. The longest gives its type.
void merge_overlaps(std::vector<PiiSpan>& spans);

}  // namespace reckon::classify
