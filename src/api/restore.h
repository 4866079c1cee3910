// Puts masked values back into replies, on any of the APIs.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "api/sse.h"
#include "json/document.h"

namespace reckon::api {

// Values by their placeholders, each of which is a word in square brackets. One that stands for a JSON number is also
// there in quotes.
using MaskedValues = std::map<std::string, std::string, std::less<>>;

std::string restore_reply(const MaskedValues& masked, std::string body);

// An event that ends inside what may be a placeholder waits for the next one of the same text.
class StreamRestorer {
 public:
  explicit StreamRestorer(std::shared_ptr<const MaskedValues> masked) : masked_(std::move(masked)) {}

  void pass(std::string_view events, std::string& out);
  void finish(std::string& out) { release(0, out); }

 private:
  static constexpr size_t kMostHeldEvents = 64;
  static constexpr size_t kMostChannels = 1024;

  struct Slot {
    size_t begin;  // Of a string in the event.
    size_t end;
    std::string text;
    uint64_t channel;
    size_t open = 0;  // Bytes at the end of `text` that may begin a placeholder.
  };
  struct Event {
    std::string bytes;
    std::vector<Slot> slots;
  };

  void read(std::string_view bytes);
  void walk(json::Value value, uint64_t channel, size_t offset, size_t depth, bool is_arguments);
  void add_slot(json::Value string, uint64_t channel, size_t offset, bool is_arguments);
  void release(size_t most_held, std::string& out);

  std::shared_ptr<const MaskedValues> masked_;
  EventFramer framer_;
  std::deque<Event> held_;
  std::unordered_map<uint64_t, std::pair<Event*, size_t>> open_slots_;  // By channel, which has one at most.
  std::map<uint64_t, bool> channel_is_json_;
};

}  // namespace reckon::api
