#include "net/socket.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/container/static_vector.hpp>

#include "base/limits.h"
#include "base/text.h"
#include "net/loop_state.h"

namespace reckon::net {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Executor = asio::io_context::executor_type;
using TcpSocket = asio::basic_stream_socket<tcp, Executor>;
constexpr size_t kPiecesPerWrite = 32;
using Buffers = boost::container::static_vector<asio::const_buffer, kPiecesPerWrite>;

// An open stream has two sockets, so their buffers stay small unless a large message is on its way.
constexpr size_t kSmallRead = 4 * kKiB;
constexpr size_t kLargestRead = 128 * kKiB;
constexpr size_t kMostReadAhead = 64 * kKiB;

}  // namespace

struct Socket::State : Timed, std::enable_shared_from_this<State> {
  explicit State(Loop& loop) : socket(loop.state().io.get_executor()) { loop.state().timed.push_back(*this); }

  void check_deadlines(Instant now) override {
    if (waiter && now >= deadline) interrupt(Io::kTimeout);
  }

  // A write must hold its coroutine until Asio lets go of its bytes. Any other wait can just be abandoned.
  void interrupt(Io reason) {
    deadline = Instant::max();
    outcome = reason;
    if (waiting_for != Wait::kInput) close_socket();
    if (waiter && waiting_for != Wait::kOutput) asio::post(socket.get_executor(), std::exchange(waiter, {}));
  }

  void close_socket() {
    error_code ignored;
    static_cast<void>(socket.close(ignored));
    closed = true;
  }

  enum class Wait : uint8_t { kInput, kOutput, kSetUp };

  void begin_wait(std::coroutine_handle<> coroutine, Wait kind, Instant until) {
    waiter = coroutine;
    waiting_for = kind;
    deadline = until;
    outcome = Io::kOk;
  }

  void end_wait(Wait kind, error_code result) {
    if (result && result != asio::error::operation_aborted) error = result;
    if (!waiter || waiting_for != kind) return;
    if (result && outcome == Io::kOk) outcome = result == asio::error::eof ? Io::kEnd : Io::kFailed;
    std::exchange(waiter, {}).resume();
  }

  void make_room(size_t expected) {
    const size_t held = end - begin;
    const size_t room = std::clamp(std::max(expected, held), kSmallRead, kLargestRead);
    if (capacity < held + room || capacity > 4 * (held + room)) {
      auto fresh = std::make_unique_for_overwrite<char[]>(capacity = held + room);
      std::copy_n(buffer.get() + begin, held, fresh.get());
      buffer = std::move(fresh);
    } else if (begin > 0) {
      std::memmove(buffer.get(), buffer.get() + begin, held);
    }
    begin = 0;
    end = held;
  }

  void start_read(size_t expected) {
    if (std::exchange(reading, true)) return;
    make_room(expected);
    const auto space = asio::buffer(buffer.get() + end, capacity - end);
    auto done = [self = shared_from_this()](error_code result, size_t bytes) { self->on_read(result, bytes); };
    tls ? tls->async_read_some(space, std::move(done)) : socket.async_read_some(space, std::move(done));
  }

  void on_read(error_code result, size_t bytes) {
    reading = false;
    end += bytes;
    last_read = bytes;
    // Many servers close without TLS's own goodbye. HTTP's framing shows whether anything is missing.
    if (result == asio::ssl::error::stream_truncated) result = asio::error::eof;
    if (result) input_end = result == asio::error::eof ? Io::kEnd : Io::kFailed;
    if (on_end && result) {
      std::exchange(on_end, {})();
    } else if (on_end && end - begin < kMostReadAhead) {
      start_read(0);
    }
    end_wait(Wait::kInput, result);
  }

  void set_options() {
    error_code ignored;
    static_cast<void>(socket.set_option(tcp::no_delay(true), ignored));
  }

  TcpSocket socket;
  std::unique_ptr<asio::ssl::stream<TcpSocket&>> tls;
  bool closed = false;
  error_code error;

  std::coroutine_handle<> waiter;
  Wait waiting_for = Wait::kInput;
  Instant deadline;
  Io outcome = Io::kOk;

  std::unique_ptr<char[]> buffer;
  size_t capacity = 0;
  size_t begin = 0;
  size_t end = 0;
  size_t last_read = 0;
  bool reading = false;
  Io input_end = Io::kOk;
  std::function<void()> on_end;
};

Socket::Socket(Loop& loop) : state_(std::make_shared<State>(loop)) {}

Socket::Socket(Loop& loop, int accepted_descriptor) : Socket(loop) {
  if (state_->socket.assign(tcp::v4(), accepted_descriptor, state_->error)) ::close(accepted_descriptor);
  state_->set_options();
}

Socket::~Socket() {
  if (!state_) return;
  state_->on_end = nullptr;
  state_->close_socket();
}

Task<Io> Socket::connect(const HostPort& address, Instant deadline) {
  State& s = *state_;
  if (s.closed) co_return Io::kFailed;
  asio::ip::basic_resolver<tcp, Executor> resolver(s.socket.get_executor());
  auto start = [&](std::coroutine_handle<> coroutine) {
    s.begin_wait(coroutine, State::Wait::kSetUp, deadline);
    auto done = [self = state_](error_code result, auto&&...) { self->end_wait(State::Wait::kSetUp, result); };
    error_code is_name;
    const auto ip = asio::ip::make_address(address.host, is_name);
    if (!is_name) return s.socket.async_connect({ip, address.port}, done);
    resolver.async_resolve(address.host, concat(address.port),
                           [self = state_, done](error_code result, const auto& found) {
                             if (result || self->closed) return done(result);
                             asio::async_connect(self->socket, found, done);
                           });
  };
  co_await Suspend(start);
  s.set_options();
  co_return s.outcome;
}

Task<Io> Socket::start_tls(const TlsContext& context, const std::string& host, Instant deadline) {
  State& s = *state_;
  s.tls = std::make_unique<asio::ssl::stream<TcpSocket&>>(s.socket, SSL_new(context.get()));
  SSL* session = s.tls->native_handle();
  if (!host.empty() && X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
    SSL_set1_host(session, host.c_str());
    SSL_set_tlsext_host_name(session, host.c_str());
  }
  auto start = [&](std::coroutine_handle<> coroutine) {
    s.begin_wait(coroutine, State::Wait::kSetUp, deadline);
    s.tls->async_handshake(host.empty() ? asio::ssl::stream_base::server : asio::ssl::stream_base::client,
                           [self = state_](error_code result) { self->end_wait(State::Wait::kSetUp, result); });
  };
  co_await Suspend(start);
  co_return s.outcome;
}

Task<Io> Socket::fill(Instant deadline, size_t expected) {
  State& s = *state_;
  s.on_end = nullptr;
  if (s.input_end != Io::kOk) co_return s.input_end;
  if (s.closed) co_return Io::kFailed;
  auto start = [&](std::coroutine_handle<> coroutine) {
    s.begin_wait(coroutine, State::Wait::kInput, deadline);
    s.start_read(std::max(expected, s.end == s.capacity ? 2 * s.last_read : 0));
  };
  co_await Suspend(start);
  co_return s.outcome;
}

std::string_view Socket::input() const { return {state_->buffer.get() + state_->begin, state_->end - state_->begin}; }

void Socket::consume(size_t bytes) { state_->begin += bytes; }

void Socket::hasten_fill(Instant deadline) { state_->deadline = std::min(state_->deadline, deadline); }

void Socket::end_fill() {
  if (state_->waiter && state_->waiting_for == State::Wait::kInput) state_->interrupt(Io::kTimeout);
}

Task<Io> Socket::write(std::span<const std::string_view> pieces, Duration patience) {
  State& s = *state_;
  size_t offset = 0;
  auto start = [&](std::coroutine_handle<> coroutine) {
    Buffers buffers;
    for (const std::string_view piece : pieces.first(std::min(pieces.size(), kPiecesPerWrite))) {
      buffers.push_back(asio::buffer(piece.data(), piece.size()) + (buffers.empty() ? offset : 0));
    }
    s.begin_wait(coroutine, State::Wait::kOutput, Clock::now() + patience);
    auto done = [self = state_, &offset](error_code result, size_t bytes) {
      offset += bytes;
      self->end_wait(State::Wait::kOutput, result);
    };
    s.tls ? s.tls->async_write_some(buffers, std::move(done)) : s.socket.async_write_some(buffers, std::move(done));
  };
  for (;;) {
    for (; !pieces.empty() && offset >= pieces[0].size(); pieces = pieces.subspan(1)) offset -= pieces[0].size();
    if (pieces.empty()) co_return Io::kOk;
    if (s.closed) co_return Io::kFailed;
    co_await Suspend(start);
    if (s.outcome != Io::kOk) co_return s.outcome;
  }
}

void Socket::watch(std::function<void()> on_end) {
  if (!is_open()) return on_end();
  state_->on_end = std::move(on_end);
  if (input().size() < kMostReadAhead) state_->start_read(0);
}

void Socket::stop_watching() { state_->on_end = nullptr; }

void Socket::finish_writing() {
  error_code ignored;
  static_cast<void>(state_->socket.shutdown(tcp::socket::shutdown_send, ignored));
}

void Socket::close() {
  state_->interrupt(Io::kFailed);
  state_->close_socket();
}

bool Socket::is_open() const { return !state_->closed && state_->input_end == Io::kOk; }

std::string Socket::peer() const {
  error_code problem;
  const auto endpoint = state_->socket.remote_endpoint(problem);
  return problem ? "" : endpoint.address().to_string();
}

std::string Socket::problem() const {
  if (state_->outcome == Io::kTimeout) return "it timed out";
  return state_->error && state_->error != asio::error::eof ? state_->error.message() : "the connection was closed";
}

}  // namespace reckon::net
