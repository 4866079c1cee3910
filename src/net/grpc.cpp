#include "net/grpc.h"

#include <nghttp2/nghttp2.h>

#include <map>

#include "base/log.h"
#include "base/text.h"

namespace reckon::net {
namespace {

constexpr size_t kPrefixBytes = 5;  // A flag for compression, and the length.
constexpr size_t kWindow = kMiB;    // A call that is this far behind, either way, makes its peer wait.
constexpr size_t kLargestWrite = 256 * kKiB;
constexpr Duration kTick = 250ms;

nghttp2_nv field(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

std::string_view text_of(const uint8_t* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

}  // namespace

class GrpcConnection {
 public:
  GrpcConnection(Loop& own_loop, Socket& socket, const ServerSettings& own_settings, ByteBudget& own_budget,
                 const GrpcService& service)
      : loop(own_loop), settings(own_settings), budget(own_budget), socket_(socket), service_(service) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_option_new(&options);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    // Envoy ends its calls with resets. By default, the thousandth in a short time would close the connection.
    constexpr uint64_t kMostResetsEachSecond = 1'000'000;
    nghttp2_option_set_stream_reset_rate_limit(options, kMostResetsEachSecond, kMostResetsEachSecond);
    nghttp2_session_server_new2(&session, callbacks, this, options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry entries[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, static_cast<uint32_t>(settings.limits.connections)},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindow}};
    nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, entries, std::size(entries));
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, 64 * kWindow);
  }
  GrpcConnection(const GrpcConnection&) = delete;
  GrpcConnection& operator=(const GrpcConnection&) = delete;
  ~GrpcConnection() { nghttp2_session_del(session); }

  Task<> run(const bool& draining) {
    while (read() && (nghttp2_session_want_read(session) != 0 || nghttp2_session_want_write(session) != 0)) {
      consider_closing(draining);
      const std::string bytes = output();
      const std::string_view pieces[] = {bytes};
      Task<Io> step =
          bytes.empty() ? socket_.fill(Clock::now() + kTick) : socket_.write(pieces, settings.timeouts.client_write);
      const Io io = co_await step;
      if (io != Io::kOk && (io != Io::kTimeout || !bytes.empty())) break;
    }
    for (const auto& [id, call] : std::exchange(calls_, {})) call->end(/*is_closed=*/true);
    while (running_ > 0) co_await sleep(loop, 1ms);
  }

  void has_output() { socket_.end_fill(); }

  Loop& loop;
  const ServerSettings& settings;
  ByteBudget& budget;
  nghttp2_session* session = nullptr;

 private:
  static GrpcConnection& self(void* user) { return *static_cast<GrpcConnection*>(user); }
  GrpcCall* find(int32_t id) const {
    const auto found = calls_.find(id);
    return found != calls_.end() ? found->second.get() : nullptr;
  }

  bool read() {
    const std::string_view input = socket_.input();
    const bool is_valid =
        nghttp2_session_mem_recv(session, reinterpret_cast<const uint8_t*>(input.data()), input.size()) >= 0;
    socket_.consume(input.size());
    for (const auto& call : std::exchange(fresh_, {})) spawn(serve(call));
    return is_valid;
  }

  std::string output() const {
    std::string bytes;
    while (bytes.size() < kLargestWrite) {
      const uint8_t* more = nullptr;
      const ssize_t size = nghttp2_session_mem_send(session, &more);
      if (size <= 0) break;
      bytes += text_of(more, static_cast<size_t>(size));
    }
    return bytes;
  }

  // The peer is told first, and given time for the calls that are already on their way.
  void consider_closing(bool draining) {
    const Instant now = Clock::now();
    if (!calls_.empty()) last_call_ = now;
    if (!told_ && (draining || now > last_call_ + settings.timeouts.client_idle)) {
      nghttp2_submit_shutdown_notice(session);
      told_ = now;
    }
    if (told_ && calls_.empty() && now > *told_ + kTick) nghttp2_session_terminate_session(session, NGHTTP2_NO_ERROR);
  }

  Task<> serve(std::shared_ptr<GrpcCall> call) {
    ++running_;
    try {
      co_await service_(*call);
    } catch (const std::exception& failure) {
      log::warn(concat("a gRPC call failed: ", failure.what()));
      call->finish(GrpcStatus::kInternal);
    }
    call->watch(nullptr);
    call->finish(GrpcStatus::kOk);
    --running_;
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                       const uint8_t* value, size_t value_size, uint8_t /*flags*/, void* user) {
    if (text_of(name, name_size) != ":path") return 0;
    const auto call = std::make_shared<GrpcCall>(self(user), frame->hd.stream_id);
    call->path_ = text_of(value, value_size);
    self(user).calls_.emplace(frame->hd.stream_id, call);
    return 0;
  }

  static int on_frame(nghttp2_session* session, const nghttp2_frame* frame, void* user) {
    GrpcCall* call = self(user).find(frame->hd.stream_id);
    if (call == nullptr || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)) return 0;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      const nghttp2_nv head[] = {field(":status", "200"), field("content-type", "application/grpc")};
      const nghttp2_data_provider provider{{.ptr = call}, on_room};
      nghttp2_submit_response(session, call->id_, head, std::size(head), &provider);
      self(user).fresh_.push_back(self(user).calls_.at(call->id_));
    }
    if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) call->end(/*is_closed=*/false);
    return 0;
  }

  static int on_data(nghttp2_session* session, uint8_t /*flags*/, int32_t id, const uint8_t* bytes, size_t size,
                     void* user) {
    nghttp2_session_consume_connection(session, size);
    if (GrpcCall* call = self(user).find(id)) call->take_bytes(text_of(bytes, size));
    return 0;
  }

  static ssize_t on_room(nghttp2_session* session, int32_t id, uint8_t* room, size_t size, uint32_t* flags,
                         nghttp2_data_source* source, void* /*user*/) {
    GrpcCall& call = *static_cast<GrpcCall*>(source->ptr);
    const size_t given = call.give_bytes({reinterpret_cast<char*>(room), size});
    if (!call.outbox_.empty() || !call.status_)
      return given > 0 ? static_cast<ssize_t>(given) : ssize_t{NGHTTP2_ERR_DEFERRED};
    const std::string status = concat(static_cast<int>(*call.status_));
    const nghttp2_nv trailer = field("grpc-status", status);
    nghttp2_submit_trailer(session, id, &trailer, 1);
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    return static_cast<ssize_t>(given);
  }

  static int on_close(nghttp2_session* /*session*/, int32_t id, uint32_t /*error*/, void* user) {
    if (const auto entry = self(user).calls_.extract(id)) entry.mapped()->end(/*is_closed=*/true);
    return 0;
  }

  Socket& socket_;
  const GrpcService& service_;
  std::map<int32_t, std::shared_ptr<GrpcCall>> calls_;
  std::vector<std::shared_ptr<GrpcCall>> fresh_;
  size_t running_ = 0;
  Instant last_call_ = Clock::now();
  std::optional<Instant> told_;
};

GrpcCall::GrpcCall(GrpcConnection& connection, int32_t id)
    : connection_(connection), id_(id), woken_(connection.loop), claim_(connection.budget) {}

void GrpcCall::take_bytes(std::string_view bytes) {
  unacknowledged_ += bytes.size();
  const auto move_into = [&](std::string& part, size_t whole) {
    const std::string_view piece = bytes.substr(0, whole - part.size());
    part += piece;
    bytes.remove_prefix(piece.size());
    return part.size() == whole;
  };
  const size_t largest = std::max(connection_.settings.limits.body, connection_.settings.limits.reply_buffer) + kMiB;
  while (!status_) {
    const size_t dropped = std::min(to_drop_, bytes.size());
    to_drop_ -= dropped;
    bytes.remove_prefix(dropped);
    if (!move_into(prefix_, kPrefixBytes)) break;
    size_t length = 0;
    for (const char byte : prefix_.substr(1)) length = length << 8 | static_cast<uint8_t>(byte);
    if (prefix_[0] != 0) return finish(GrpcStatus::kUnimplemented);
    // Failing the call would let a proxy that fails open send the request on.
    if (length > largest || (length > kWindow && !claim_.resize(arriving_.size()))) {
      to_drop_ = length - std::exchange(arriving_, {}).size();
      has_dropped_ = true;
    } else if (!move_into(arriving_, length)) {
      break;
    }
    deliver(std::exchange(arriving_, {}));
  }
  settle();
}

void GrpcCall::deliver(std::string message) {
  inbox_bytes_ += message.size() + kPrefixBytes;
  inbox_.push_back(std::move(message));
  prefix_.clear();
  claim_.release();
  woken_.wake();
}

size_t GrpcCall::give_bytes(std::span<char> into) {
  const size_t size = outbox_.copy(into.data(), into.size(), given_);
  given_ += size;
  if (given_ > outbox_.size() / 2) outbox_ = outbox_.substr(std::exchange(given_, 0));
  if (is_flushing_) woken_.wake();
  settle();
  return size;
}

void GrpcCall::settle() {
  if (is_closed_ || unacknowledged_ == 0 || inbox_bytes_ + outbox_.size() > kWindow) return;
  nghttp2_session_consume_stream(connection_.session, id_, std::exchange(unacknowledged_, 0));
  connection_.has_output();
}

void GrpcCall::end(bool is_closed) {
  has_last_ = true;
  is_closed_ = is_closed_ || is_closed;
  woken_.wake();
  watch(std::exchange(on_end_, nullptr));
}

void GrpcCall::watch(std::function<void()> on_end) {
  on_end_ = std::move(on_end);
  if (on_end_ && has_ended()) std::exchange(on_end_, nullptr)();
}

Task<std::optional<std::string>> GrpcCall::receive(Instant deadline) {
  while (inbox_.empty() && !has_last_ && Clock::now() < deadline) co_await woken_.wait_until(deadline);
  watch(std::exchange(on_end_, nullptr));
  if (inbox_.empty()) co_return std::nullopt;
  std::string message = std::move(inbox_.front());
  inbox_.pop_front();
  inbox_bytes_ -= message.size() + kPrefixBytes;
  settle();
  co_return message;
}

void GrpcCall::send(std::string_view message) {
  if (is_closed_ || status_) return;
  outbox_ += '\0';
  for (int shift = 24; shift >= 0; shift -= 8) outbox_ += static_cast<char>(message.size() >> shift);
  outbox_ += message;
  nghttp2_session_resume_data(connection_.session, id_);
  connection_.has_output();
  settle();
}

Task<bool> GrpcCall::flush(Instant deadline) {
  is_flushing_ = true;
  while (outbox_.size() > kWindow && !is_closed_ && Clock::now() < deadline) co_await woken_.wait_until(deadline);
  is_flushing_ = false;
  co_return outbox_.size() <= kWindow && !is_closed_ && !status_;
}

void GrpcCall::finish(GrpcStatus status) {
  if (is_closed_ || status_) return;
  status_ = status;
  inbox_.clear();
  std::string().swap(arriving_);
  claim_.release();
  inbox_bytes_ = 0;
  end(/*is_closed=*/false);
  nghttp2_session_resume_data(connection_.session, id_);
  connection_.has_output();
}

Task<> serve_grpc(Loop& loop, Socket& socket, const ServerSettings& settings, const bool& draining, ByteBudget& budget,
                  const GrpcService& service) {
  GrpcConnection connection(loop, socket, settings, budget, service);
  co_await connection.run(draining);
}

}  // namespace reckon::net
