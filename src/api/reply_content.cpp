#include "api/reply_content.h"

#include "api/format.h"
#include "api/sse.h"
#include "api/stream_error.h"

namespace reckon::api {

void read_content(Api api, std::string_view bytes, bool is_stream, ReplyContent& into) {
  const Format& format = format_of(api);
  const auto read = [&](std::string_view text) {
    const auto document = json::Document::parse(text);
    if (!document) return;
    into.has_error = into.has_error || read_stream_error(document->root());
    (is_stream ? format.read_delta : format.read_reply)(document->root(), into);
  };
  if (!is_stream) return read(bytes);
  EventFramer framer;
  framer.add(bytes);
  while (const auto frame = framer.next()) {
    std::string joined;
    if (const auto data = event_data(frame->bytes, joined)) read(*data);
  }
}

}  // namespace reckon::api
