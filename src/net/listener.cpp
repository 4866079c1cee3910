#include <boost/asio/ip/tcp.hpp>

#include "base/text.h"
#include "net/loop_state.h"
#include "net/socket.h"

namespace reckon::net {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

struct Listener::State : std::enable_shared_from_this<State> {
  State(Loop& loop, std::function<void(int)> on_accept)
      : acceptor(loop.state().io), pause(loop.state().io), accept(std::move(on_accept)) {}

  // False if accepting has to pause, as when the process is out of descriptors.
  bool accept_waiting() {
    for (;;) {
      const int descriptor = accept4(acceptor.native_handle(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
      if (descriptor >= 0) {
        accept(descriptor);
      } else if (errno != ECONNABORTED && errno != EINTR) {
        return errno == EAGAIN;
      }
    }
  }

  void keep_accepting() {
    if (!acceptor.is_open()) return;
    auto again = [self = shared_from_this()](error_code /*closed*/) { self->keep_accepting(); };
    if (accept_waiting()) {
      acceptor.async_wait(tcp::acceptor::wait_read, again);
    } else {
      pause.expires_after(Timed::kSweepInterval);
      pause.async_wait(again);
    }
  }

  tcp::acceptor acceptor;
  asio::steady_timer pause;
  std::function<void(int)> accept;
};

Listener::Listener(Loop& loop, const HostPort& address, std::function<void(int)> accept)
    : state_(std::make_shared<State>(loop, std::move(accept))) {
  try {
    tcp::resolver resolver(loop.state().io);
    const auto found = resolver.resolve(address.host, concat(address.port), tcp::resolver::passive);
    const auto v4 = std::find_if(found.begin(), found.end(), [](auto& e) { return e.endpoint().address().is_v4(); });
    state_->acceptor = tcp::acceptor(loop.state().io, (v4 != found.end() ? v4 : found.begin())->endpoint());
    state_->acceptor.non_blocking(true);
  } catch (const boost::system::system_error& error) {
    fail(Fault::kSystem, "cannot listen on " + address.text(), error.code().message(),
         "stop what uses that port, or choose another address with --listen, --admin or --ext-proc");
  }
  loop.post([state = state_] { state->keep_accepting(); });
}

Listener::~Listener() {
  state_->accept_waiting();  // Closing would reset connections that the kernel has already accepted.
  error_code ignored;
  static_cast<void>(state_->acceptor.close(ignored));
}

HostPort Listener::address() const {
  const tcp::endpoint endpoint = state_->acceptor.local_endpoint();
  return {endpoint.address().to_string(), endpoint.port()};
}

}  // namespace reckon::net
