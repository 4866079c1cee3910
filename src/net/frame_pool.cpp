#include "net/frame_pool.h"

#include <array>
#include <new>
#include <utility>

namespace reckon::net {
namespace {

constexpr size_t kFrameStep = 16;
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kFrameSizes = 0;  // A kept frame would hide a use after its coroutine has ended.
#else
constexpr size_t kFrameSizes = 4096 / kFrameStep;
#endif
constexpr size_t kMostKeptFrames = 64;

struct FreeFrame {
  FreeFrame* next;
  size_t count;  // Of this one and those after it.
};

struct FramePool {
  ~FramePool() {
    for (FreeFrame*& first : lists) {
      while (first != nullptr) ::operator delete(std::exchange(first, first->next));
    }
  }
  std::array<FreeFrame*, kFrameSizes> lists{};
};

// Null for a size that is not kept.
FreeFrame** list_for(size_t size) {
  thread_local FramePool pool;
  const size_t index = (size - 1) / kFrameStep;
  return index < pool.lists.size() ? &pool.lists[index] : nullptr;
}

}  // namespace

void* allocate_frame(size_t size) {
  FreeFrame** first = list_for(size);
  if (first != nullptr && *first != nullptr) return std::exchange(*first, (*first)->next);
  return ::operator new((size + kFrameStep - 1) / kFrameStep * kFrameStep);
}

void free_frame(void* frame, size_t size) {
  FreeFrame** first = list_for(size);
  const size_t kept = first != nullptr && *first != nullptr ? (*first)->count : 0;
  if (first == nullptr || kept == kMostKeptFrames) return ::operator delete(frame);
  *first = new (frame) FreeFrame{*first, kept + 1};
}

}  // namespace reckon::net
