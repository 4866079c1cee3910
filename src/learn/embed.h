#pragma once

#include "encoder/encoder.h"

namespace reckon::learn {

using Embeddings = std::vector<std::vector<float>>;

// Of each text's first window, as serving reads it, with a progress bar.
Embeddings embed_all(std::span<const std::string_view> texts, const encoder::Encoder& encoder, size_t threads);

}  // namespace reckon::learn
