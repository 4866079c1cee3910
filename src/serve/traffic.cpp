#include "serve/traffic.h"

#include "serve/relay.h"

namespace reckon::serve {

router::Arrival Traffic::arrival_of(const net::Request& request) {
  return {request.head(), Clock::now(), std::chrono::system_clock::now(),
          random_.next(), {},           [&request] { return request.peer(); }};
}

net::Task<> Traffic::handle(net::Request& request) {
  Relay relay(router_, pool_, request, arrival_of(request));
  co_await relay.receive();
  co_await relay.run();
}

net::Task<> Traffic::refuse(net::Request& request, const Error& error) {
  Relay relay(router_, pool_, request, arrival_of(request));
  relay.refuse(error);
  co_await relay.run();
}

}  // namespace reckon::serve
