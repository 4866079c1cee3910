#include "cluster/peer_outbox.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace reckon::cluster {
namespace {

constexpr size_t kHeadBytes = 16;
constexpr size_t kBlockBytes = 12;

template <class Number>
void put(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

template <class Number>
Number take(std::string_view& bytes) {
  Number number{};
  std::memcpy(&number, bytes.data(), sizeof number);
  bytes.remove_prefix(sizeof number);
  return number;
}

}  // namespace

void PeerOutbox::post(TenantId tenant, uint64_t replica, std::span<const Block> blocks) {
  if (!is_open_ || blocks.empty()) return;
  const std::lock_guard lock(mutex_);
  if (bytes_.size() + kHeadBytes + blocks.size() * kBlockBytes > most_bytes_) return;
  put(bytes_, tenant);
  put(bytes_, replica);
  put(bytes_, static_cast<uint32_t>(blocks.size()));
  for (const Block& block : blocks) {
    put(bytes_, block.hash);
    put(bytes_, block.end);
  }
}

std::string PeerOutbox::collect() {
  const std::lock_guard lock(mutex_);
  return std::exchange(bytes_, {});
}

std::vector<PeerOutbox::Item> PeerOutbox::read(std::string_view bytes) {
  std::vector<Item> items;
  while (bytes.size() >= kHeadBytes) {
    Item item{take<TenantId>(bytes), take<uint64_t>(bytes)};
    const size_t count = take<uint32_t>(bytes);
    if (count == 0 || count > bytes.size() / kBlockBytes) break;
    while (item.blocks.size() < count) item.blocks.push_back({take<uint64_t>(bytes), take<uint32_t>(bytes)});
    if (std::ranges::is_sorted(item.blocks, {}, &Block::end)) items.push_back(std::move(item));
  }
  return items;
}

}  // namespace reckon::cluster
