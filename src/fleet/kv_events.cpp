#include "fleet/kv_events.h"

extern "C" {
#include <mpack.h>
}
#undef bool  // The header defines it for C.

#include <algorithm>
#include <span>

#include "base/hash.h"

namespace reckon::fleet {
namespace {

constexpr size_t kDeepest = 8;

// A container's items follow it, a map's as key and value in turn.
struct Item {
  mpack_token_type_t type = MPACK_TOKEN_NIL;
  uint64_t number = 0;  // For a string, a hash of it.
  std::string_view text;
  size_t extent = 1;

  [[nodiscard]] bool is_handle() const {
    return type == MPACK_TOKEN_UINT || type == MPACK_TOKEN_SINT || type == MPACK_TOKEN_BIN;
  }
  [[nodiscard]] std::vector<const Item*> children() const {
    std::vector<const Item*> all;
    for (const Item* item = this + 1; item < this + extent; item += item->extent) all.push_back(item);
    return all;
  }
};

bool read_item(std::string_view& rest, std::vector<Item>& items, size_t depth) {
  mpack_tokbuf_t state;
  mpack_tokbuf_init(&state);
  mpack_token_t token;
  const char* at = rest.data();
  size_t left = rest.size();
  if (left == 0 || depth == kDeepest || mpack_read(&state, &at, &left, &token) != MPACK_OK) return false;
  rest = {at, left};
  const size_t index = items.size();
  items.push_back({token.type});
  if (token.type == MPACK_TOKEN_UINT) items.back().number = mpack_unpack_uint(token);
  if (token.type == MPACK_TOKEN_SINT) items.back().number = static_cast<uint64_t>(mpack_unpack_sint(token));
  if (token.type == MPACK_TOKEN_STR || token.type == MPACK_TOKEN_BIN || token.type == MPACK_TOKEN_EXT) {
    if (token.length > rest.size()) return false;
    items.back() = {token.type, hash64(rest.substr(0, token.length)), rest.substr(0, token.length)};
    rest.remove_prefix(token.length);
  }
  if (token.type != MPACK_TOKEN_ARRAY && token.type != MPACK_TOKEN_MAP) return true;
  for (size_t i = 0; i < size_t{token.length} * (token.type == MPACK_TOKEN_MAP ? 2 : 1); ++i) {
    if (!read_item(rest, items, depth + 1)) return false;
  }
  items[index].extent = items.size() - index;
  return true;
}

// An event is a map in newer releases, and in older ones an array in the order of the fields.
class Fields {
 public:
  explicit Fields(const Item& event) : is_map_(event.type == MPACK_TOKEN_MAP), items_(event.children()) {}

  [[nodiscard]] const Item& get(std::string_view name, size_t position) const {
    static const Item nothing;
    if (!is_map_) return position < items_.size() ? *items_[position] : nothing;
    for (size_t i = 0; i + 1 < items_.size(); i += 2) {
      if (items_[i]->text == name) return *items_[i + 1];
    }
    return nothing;
  }

 private:
  bool is_map_;
  std::vector<const Item*> items_;
};

void read_stored(const Fields& fields, KvEvent& event) {
  if (const Item& parent = fields.get("parent_block_hash", 2); parent.is_handle()) event.parent = parent.number;
  for (const Item* token : fields.get("token_ids", 3).children())
    event.tokens.push_back(static_cast<uint32_t>(token->number));
  event.block_size = fields.get("block_size", 4).number;
  event.adapter = fields.get("lora_name", 7).text;
  event.salt = fields.get("cache_salt", SIZE_MAX).text;
  // Releases that name no kind leave only the first group to go by.
  const std::string_view kind = fields.get("kv_cache_spec_kind", 10).text;
  event.is_full_attention =
      kind.empty() ? event.group == 0 : kind.ends_with("full_attention") || kind == "mla_attention";
  const std::vector<const Item*> extra = fields.get("extra_keys", 8).children();
  if (extra.empty()) return;
  for (const Item* key : extra[0]->children()) {
    if (key->type == MPACK_TOKEN_STR && key->text != event.adapter) event.salt = key->text;
  }
}

}  // namespace

std::optional<std::vector<KvEvent>> parse_kv_batch(std::string_view payload) {
  std::vector<Item> items;
  if (!read_item(payload, items, 0) || items[0].type != MPACK_TOKEN_ARRAY) return std::nullopt;
  const Item& list = Fields(items[0]).get("", 1);
  if (list.type != MPACK_TOKEN_ARRAY) return std::nullopt;
  std::vector<KvEvent> events;
  for (const Item* item : list.children()) {
    const Fields fields(*item);
    const std::string_view tag = fields.get("type", 0).text;
    if (tag == "AllBlocksCleared") events.push_back({KvEvent::Kind::kCleared});
    const bool is_stored = tag == "BlockStored";
    if (!is_stored && tag != "BlockRemoved") continue;
    const std::string_view medium = fields.get("medium", is_stored ? 6 : 2).text;
    if (!medium.empty() && medium != "GPU") continue;
    KvEvent event{is_stored ? KvEvent::Kind::kStored : KvEvent::Kind::kRemoved};
    event.group = fields.get("group_idx", is_stored ? 9 : 3).number;
    const Item& hashes = fields.get("block_hashes", 1);
    if (hashes.type != MPACK_TOKEN_ARRAY) return std::nullopt;
    for (const Item* hash : hashes.children()) {
      if (!hash->is_handle()) return std::nullopt;
      event.hashes.push_back(hash->number);
    }
    if (is_stored) read_stored(fields, event);
    events.push_back(std::move(event));
  }
  return events;
}

}  // namespace reckon::fleet
