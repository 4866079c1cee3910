// Memory for coroutine frames. A request makes about thirty, and with many requests open at once they overflow malloc's
// small cache for each thread. So each thread keeps up to 64 freed frames of each size, for sizes up to 4 KB.
#pragma once

#include <cstddef>

namespace reckon::net {

void* allocate_frame(size_t size);
void free_frame(void* frame, size_t size);

}  // namespace reckon::net
