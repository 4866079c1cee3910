// The MessagePack batches in which vLLM and SGLang say what they cache, in every release's shape.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace reckon::fleet {

struct KvEvent {
  enum class Kind : uint8_t { kStored, kRemoved, kCleared };

  Kind kind;
  std::vector<uint64_t> hashes{};  // The engine's own, as opaque handles.
  std::optional<uint64_t> parent{};
  std::vector<uint32_t> tokens{};
  size_t block_size = 0;
  std::string adapter{};
  std::string salt{};
  uint64_t group = 0;  // A hybrid model has a cache group for each kind of layer.
  // Of a stored event: its group holds every block of a prompt, as a sliding window's or Mamba's does not.
  bool is_full_attention = false;
};

// Only the events about the accelerator's own memory. Nothing if the batch is malformed.
std::optional<std::vector<KvEvent>> parse_kv_batch(std::string_view payload);

}  // namespace reckon::fleet
