// Text as a model will understand it, whatever was done to hide it from a filter.
#pragma once

#include <string>
#include <vector>

#include "encoder/tokenizer/text.h"

namespace reckon::classify {

using encoder::Span;
using encoder::span_of;

// Leads from normalised text back to the original. It has an entry only where the two differ.
class OffsetMap {
 public:
  // The normalised text from `at` on stands for `origin`: as a whole if that has a size, otherwise byte for byte.
  void mark(size_t at, Span origin);
  [[nodiscard]] Span origin(Span normalized) const;
  [[nodiscard]] size_t held_bytes() const { return anchors_.capacity() * sizeof(Anchor); }

 private:
  struct Anchor {
    uint32_t at;
    Span origin;
  };
  std::vector<Anchor> anchors_{{0, {}}};
};

struct Normalized {
  std::string text;
  OffsetMap offsets;
};

// Decodes escapes, drops invisible characters, and folds compatibility forms, digits and look-alikes to plain ones.
// What is hidden in tag characters, variation selectors, Base64, hex or spaced-out letters is added at the end.
Normalized normalize(std::string_view text);

}  // namespace reckon::classify
