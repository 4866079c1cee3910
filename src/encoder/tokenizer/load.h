#pragma once

#include "encoder/tokenizer/tokenizer.h"
#include "hub/hub.h"

namespace reckon::encoder {

// From tokenizer.json, or for an older BERT from vocab.txt and tokenizer_config.json. Throws a Failure.
Tokenizer load_tokenizer(hub::Model& model);

}  // namespace reckon::encoder
