#pragma once

#include <vector>

#include "kernels/kernels.h"

namespace reckon::kernels {

// The sets that this processor can run, fastest first.
std::vector<const KernelSet*> supported_sets();

// The fastest set, or the one that RECKON_KERNELS names. Throws a Failure if that one cannot run here.
const KernelSet& chosen_set();

}  // namespace reckon::kernels
