#include "serve/http/handler.h"

#include "serve/relay.h"

namespace reckon::serve {

request::Arrival HttpHandler::arrival_of(const net::HttpRequest& request) {
  return {request.head(), Clock::now(), std::chrono::system_clock::now(),
          random_.next(), {},           [&request] { return request.peer(); }};
}

net::Task<> HttpHandler::handle(net::HttpRequest& request) {
  Relay relay(router_, pool_, request, arrival_of(request));
  co_await relay.receive();
  co_await relay.run();
}

net::Task<> HttpHandler::refuse(net::HttpRequest& request, const Error& error) {
  Relay relay(router_, pool_, request, arrival_of(request));
  relay.refuse(error);
  co_await relay.run();
}

}  // namespace reckon::serve
