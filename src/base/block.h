#pragma once

#include <cstdint>

namespace reckon {

// A stretch of a prompt. Its hash stands for everything up to its end, and for whose prompt it is.
struct Block {
  uint64_t hash;
  uint32_t end;  // In estimated tokens from the prompt's start.
};

}  // namespace reckon
