// Cuts a stream of server-sent events at the events' ends, wherever the network cut it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace reckon::api {

class EventFramer {
 public:
  struct Frame {
    std::string_view bytes;  // Valid until the next add().
    // Just the LF of a CRLF whose CR ended the frame before. That one was not held back to see if it would come.
    bool completes_previous = false;
  };

  void add(std::string_view bytes);
  std::optional<Frame> next();
  [[nodiscard]] std::string_view unfinished() const { return std::string_view(buffer_).substr(begin_); }

 private:
  std::string buffer_;
  size_t begin_ = 0;
  size_t scanned_ = 0;
  bool at_line_start_ = true;
  bool after_cr_ = false;
};

// The event's data lines, joined; nothing if it has none, as with a comment. The result may refer to `joined`.
std::optional<std::string_view> event_data(std::string_view event, std::string& joined);

// An event with this JSON, on one line.
std::string data_event(std::string json);

}  // namespace reckon::api
