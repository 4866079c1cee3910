#include "api/restore.h"

#include "api/rewrite.h"
#include "base/hash.h"
#include "base/text.h"
#include "json/writer.h"

namespace reckon::api {
namespace {

constexpr size_t kLongestPlaceholder = 64;
constexpr size_t kDeepestRestored = 16;

// Inside JSON, such as a tool call's arguments, a value needs that JSON's escapes.
std::string restored(const MaskedValues& masked, std::string_view text, bool is_json) {
  std::string out;
  for (size_t open = text.find('['); open != std::string_view::npos; open = text.find('[')) {
    const std::string_view ahead = text.substr(open, kLongestPlaceholder);
    const auto found = masked.find(ahead.substr(0, ahead.find(']') + 1));
    if (found == masked.end()) {
      out += text.substr(0, open + 1);
      text.remove_prefix(open + 1);
      continue;
    }
    const bool opens_string = is_json && open > 0 && text[open - 1] == '"' && (open < 2 || text[open - 2] != '\\');
    if (opens_string && masked.contains(text.substr(open - 1, found->first.size() + 2))) {
      append(out, text.substr(0, open - 1), found->second);
      text.remove_prefix(open + found->first.size() + 1);
      continue;
    }
    const std::string quoted = json::quoted(found->second);
    append(out, text.substr(0, open), is_json ? quoted.substr(1, quoted.size() - 2) : found->second);
    text.remove_prefix(open + found->first.size());
  }
  return out += text;
}

// How much of the text's end may be the start of a placeholder.
size_t open_ending(const MaskedValues& masked, std::string_view text, bool is_json) {
  const auto from = [&](size_t start) -> size_t {
    if (start == std::string_view::npos) return 0;
    const auto next = masked.upper_bound(text.substr(start));
    return next != masked.end() && next->first.starts_with(text.substr(start)) ? text.size() - start : 0;
  };
  const size_t open = text.rfind('[');
  // A quote that closes a number's placeholder opens nothing.
  if (is_json && open > 0 && open != std::string_view::npos && masked.contains(text.substr(open - 1))) return 0;
  return std::max(from(open), is_json ? from(text.rfind('"')) : 0);
}

}  // namespace

std::string restore_reply(const MaskedValues& masked, std::string body) {
  const auto document = json::Document::parse(body);
  if (!document) return restored(masked, body, false);
  std::string out;
  size_t kept = 0;
  size_t arguments_end = 0;  // On the Messages API, a tool call's arguments are an object and not text.
  for (const json::Node& node : std::span(document->root().node(), document->root().node()->extent)) {
    const json::Value value(body.data(), &node);
    if (value.is_object() && value["type"].equals("tool_use") && value["input"].exists())
      arguments_end = std::max<size_t>(arguments_end, value["input"].node()->end);
    if (!value.is_string() || value.raw().find('[') == std::string_view::npos) continue;
    const std::string text = value.string();
    const std::string fresh = restored(masked, text, is_json_container(text));
    if (fresh == text) continue;
    const bool is_number = node.end <= arguments_end && masked.contains(value.raw());
    append(out, std::string_view(body).substr(kept, node.begin - kept), is_number ? fresh : json::quoted(fresh));
    kept = node.end;
  }
  return out.append(body, kept);
}

void StreamRestorer::add_slot(json::Value string, uint64_t channel, size_t offset, bool is_arguments) {
  Slot slot{offset + string.node()->begin, offset + string.node()->end, string.string(), channel};
  if (slot.text.empty()) return;
  if (const std::string_view start = trim(slot.text); !start.empty() && channel_is_json_.size() < kMostChannels) {
    channel_is_json_.try_emplace(channel,
                                 start.starts_with('{') || start.starts_with("[{") || start.starts_with("[\""));
  }
  if (const auto open = open_slots_.extract(channel)) {
    Slot& earlier = open.mapped().first->slots[open.mapped().second];
    const size_t cut = earlier.text.size() - std::exchange(earlier.open, 0);
    slot.text.insert(0, earlier.text, cut);
    earlier.text.resize(cut);
  }
  const auto known = channel_is_json_.find(channel);
  const bool is_json = is_arguments || (known != channel_is_json_.end() && known->second);
  const std::string ending = slot.text.substr(slot.text.size() - open_ending(*masked_, slot.text, is_json));
  slot.text.resize(slot.text.size() - ending.size());
  slot.text = restored(*masked_, slot.text, is_json) + ending;
  slot.open = ending.size();
  if (slot.open > 0) open_slots_[channel] = {&held_.back(), held_.back().slots.size()};
  held_.back().slots.push_back(std::move(slot));
}

// A channel is one growing text: the same path, under the same indices and kind of event.
void StreamRestorer::walk(json::Value value, uint64_t channel, size_t offset, size_t depth, bool is_arguments) {
  if (value.is_string()) return add_slot(value, channel, offset, is_arguments);
  if (depth == kDeepestRestored) return;
  for (const std::string_view key : {"index", "output_index", "content_index", "summary_index"})
    channel = hash64(value[key].raw(), channel);
  if (depth == 0) channel = hash64(value["type"].raw(), channel);
  for (const json::Value item : value.items()) walk(item, channel, offset, depth + 1, false);
  for (const auto [key, inner] : value.members()) {
    if (key.equals("logprobs")) continue;
    walk(inner, hash64(key.raw(), channel), offset, depth + 1, key.equals("arguments") || key.equals("partial_json"));
  }
}

void StreamRestorer::read(std::string_view bytes) {
  std::string joined;
  std::optional<std::string_view> data = event_data(bytes, joined);
  Event& event = held_.emplace_back(Event{std::string(bytes)});
  if (!data) return;
  const auto document = json::Document::parse(*data);
  if (!document) return;
  auto offset = static_cast<size_t>(joined.empty() ? data->data() - bytes.data() : 0);
  if (!joined.empty()) {  // JSON over several data lines becomes one line.
    event.bytes.clear();
    for (const std::string_view line : split(bytes, '\n')) {
      if (!line.starts_with("data") && !trim(line).empty()) append(event.bytes, trim(line), '\n');
    }
    std::ranges::replace(joined, '\n', ' ');
    offset = (event.bytes += "data: ").size();
    append(event.bytes, joined, "\n\n");
  }
  walk(document->root(), 0, offset, 0, false);
}

void StreamRestorer::release(size_t most_held, std::string& out) {
  while (!held_.empty()) {
    const Event& event = held_.front();
    if (held_.size() <= most_held && std::ranges::any_of(event.slots, [](const Slot& slot) { return slot.open > 0; }))
      return;
    size_t kept = 0;
    for (const Slot& slot : event.slots) {
      append(out, std::string_view(event.bytes).substr(kept, slot.begin - kept), json::quoted(slot.text));
      kept = slot.end;
      if (slot.open > 0) open_slots_.erase(slot.channel);
    }
    out.append(event.bytes, kept);
    held_.pop_front();
  }
  if (most_held == 0) out += framer_.unfinished();
}

void StreamRestorer::pass(std::string_view events, std::string& out) {
  framer_.add(events);
  while (const auto frame = framer_.next()) {
    read(frame->bytes);
    release(kMostHeldEvents, out);
  }
}

}  // namespace reckon::api
