#pragma once

#include "encoder/checkpoint.h"

namespace reckon::encoder {

// Reads the checkpoint by its model_type. The result refers to the checkpoint. Throws a Failure.
Transformer load_transformer(Checkpoint& checkpoint);

}  // namespace reckon::encoder
