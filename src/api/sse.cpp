#include "api/sse.h"

#include <algorithm>
#include <utility>

namespace reckon::api {
namespace {

size_t line_end(std::string_view text, size_t from) {
  while (from < text.size() && text[from] != '\n' && text[from] != '\r') ++from;
  return from;
}

}  // namespace

void EventFramer::add(std::string_view bytes) {
  constexpr size_t kKeptCapacity = 16'384;
  buffer_.erase(0, begin_);
  if (begin_ > 0 && buffer_.capacity() > kKeptCapacity) buffer_.shrink_to_fit();
  scanned_ -= std::exchange(begin_, 0);
  buffer_ += bytes;
}

std::optional<EventFramer::Frame> EventFramer::next() {
  const auto take = [&] {
    const size_t begin = std::exchange(begin_, scanned_);
    return std::string_view(buffer_).substr(begin, scanned_ - begin);
  };
  while (scanned_ < buffer_.size()) {
    if (std::exchange(after_cr_, false) && buffer_[scanned_] == '\n') {
      if (scanned_++ == begin_) return Frame{take(), /*completes_previous=*/true};
      continue;
    }
    const size_t end = line_end(buffer_, scanned_);
    const bool blank = at_line_start_ && end == scanned_;
    at_line_start_ = end < buffer_.size();
    after_cr_ = at_line_start_ && buffer_[end] == '\r';
    scanned_ = std::min(end + 1, buffer_.size());
    if (blank) return Frame{take()};
  }
  return std::nullopt;
}

std::optional<std::string_view> event_data(std::string_view event, std::string& joined) {
  std::optional<std::string_view> data;
  for (size_t at = 0; at < event.size();) {
    const size_t end = line_end(event, at);
    std::string_view line = event.substr(at, end - at);
    at = end + 1;
    if (!line.starts_with("data:") && line != "data") continue;
    line.remove_prefix(std::min<size_t>(line.size(), line.starts_with("data: ") ? 6 : 5));
    if (data) {
      if (data->data() != joined.data()) joined = *data;
      line = (joined += '\n') += line;
    }
    data = line;
  }
  return data;
}

std::string data_event(std::string json) {
  std::erase(json, '\n');
  return "data: " + json + "\n\n";
}

}  // namespace reckon::api
