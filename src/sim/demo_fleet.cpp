#include "sim/demo_fleet.h"

#include <ctime>

#include "api/errors.h"
#include "base/hash.h"
#include "base/text.h"
#include "sim/script.h"

namespace reckon::sim {
namespace {

constexpr Duration kTimePerToken = 8ms;

net::HeaderBlock json_headers() { return {"content-type", "application/json"}; }

}  // namespace

DemoFleet::DemoFleet(size_t replicas) {
  const std::vector<net::Server::Lane> lanes{{&loop_, this}};
  while (servers_.size() < replicas)
    servers_.emplace_back(loop_, HostPort{"127.0.0.1", 0}, lanes, net::ServerSettings{});
  thread_ = std::jthread([this] { loop_.run(); });
}

DemoFleet::~DemoFleet() {
  loop_.post([this] { net::spawn(close()); });
  thread_.join();
}

net::Task<> DemoFleet::close() {
  for (net::Server& server : servers_) {
    server.abort();
    while (server.connections() > 0) co_await net::sleep(loop_, 1ms);
  }
  loop_.stop();
}

std::vector<Url> DemoFleet::urls() const {
  std::vector<Url> all;
  all.reserve(servers_.size());
  for (const net::Server& server : servers_) all.push_back({.address = server.address()});
  return all;
}

net::Task<> DemoFleet::handle(net::Request& request) {
  const std::string& target = request.head().target;
  if (target.substr(0, target.find('?')) == "/v1/chat/completions") {
    co_await chat(request);
  } else if (target == "/health" || target == "/v1/models") {
    const std::string listing = concat(R"({"object":"list","data":[{"object":"model","id":")", kModel, R"("}]})");
    co_await request.reply(200, json_headers(), listing);
  } else {
    const Error error{Fault::kNotFound, "the simulated fleet serves chat completions only", "",
                      "use --backend with a real server"};
    co_await refuse(request, error);
  }
}

net::Task<> DemoFleet::refuse(net::Request& request, const Error& error) {
  const std::string body = api::error_body(api::error_style(request.head().target), error);
  co_await request.reply(api::status_of(error.fault), json_headers(), body);
}

net::Task<> DemoFleet::chat(net::Request& request) {
  ByteClaim claim(budget_);
  const Result<std::string> body = co_await request.read_body(claim);
  const Result<json::Document> document = body ? json::Document::parse(*body) : body.error();
  if (!document || !document->root()["messages"].has_children()) {
    const Error error =
        document ? Error{Fault::kBadInput, "the request has no messages", "", "send at least one"} : document.error();
    co_return co_await refuse(request, error);
  }
  const Script script = write_script(document->root(), body->size(), "chatcmpl-" + hex(++replies_), std::time(nullptr));
  if (!script.streams) {
    co_await net::sleep(loop_, kTimePerToken * static_cast<int>(script.tokens));
    co_await request.reply(200, json_headers(), script.parts[0]);
    co_return;
  }
  request.begin(200, {"content-type", "text/event-stream; charset=utf-8"}, std::nullopt);
  for (const std::string& event : script.parts) {
    co_await net::sleep(loop_, kTimePerToken);
    const bool sent = co_await request.send(event, &event == &script.parts.back());
    if (!sent) break;
  }
}

}  // namespace reckon::sim
