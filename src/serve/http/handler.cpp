#include "serve/http/handler.h"

#include "request/background.h"
#include "request/serve.h"

namespace reckon::serve {

request::Arrival HttpHandler::arrival_of(const net::HttpRequest& client) {
  return {client.head(), random_.next(), [&client] { return client.peer(); }};
}

net::Task<> HttpHandler::handle(net::HttpRequest& client) {
  auto request = std::make_unique<request::Request>(router_, executor_, arrival_of(client));
  co_await request::serve(*request, client, transport_);
  request::end_request(std::move(request), transport_);
}

net::Task<> HttpHandler::refuse(net::HttpRequest& client, const Error& error) {
  request::Request request(router_, executor_, arrival_of(client));
  co_await request::serve_refusal(request, client, error);
}

}  // namespace reckon::serve
