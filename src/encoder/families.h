// Reads a checkpoint by its model_type. Both throw a Failure.
#pragma once

#include "encoder/checkpoint.h"
#include "encoder/task_head.h"

namespace reckon::encoder {

// The result refers to the checkpoint.
Transformer load_transformer(Checkpoint& checkpoint);

TaskHead load_task_head(Checkpoint& checkpoint, size_t width, bool per_token);

}  // namespace reckon::encoder
