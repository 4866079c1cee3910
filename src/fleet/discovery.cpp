#include "fleet/discovery.h"

#include <filesystem>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "net/resolve.h"

namespace reckon::fleet {
namespace {

using net::Task;

constexpr size_t kMostReplicas = 10'000;  // Of one source.
constexpr size_t kLargestEvent = 16 * kMiB;
constexpr Duration kRetryInterval = 1s;
constexpr Duration kListTimeout = 15s;
// The server ends each watch after this long, so a connection that has silently died shows soon after.
constexpr int kWatchSeconds = 60;

Url api_server(const config::Kubernetes& settings) {
  if (!settings.server.empty()) return parse_url(settings.server).or_throw();
  const std::string host = environment("KUBERNETES_SERVICE_HOST");
  if (host.empty()) fail(Fault::kBadConfig, "Reckon does not run in a cluster", "", "set discovery.kubernetes.server");
  return {true, {host, parse_number<uint16_t>(environment("KUBERNETES_SERVICE_PORT")).value_or(443)}};
}

// `name` is "service.namespace", or "service" for one in Reckon's own.
std::string slices_path(const std::string& name, const config::Kubernetes& settings) {
  const std::vector<std::string_view> parts = split(name, '.');
  std::string space(parts.size() > 1 ? parts[1] : "default");
  const auto own = std::filesystem::path(settings.token_file).replace_filename("namespace");
  if (std::error_code ignored; parts.size() == 1 && std::filesystem::exists(own, ignored))
    space = trim(read_file(own, kKiB));
  return concat("/apis/discovery.k8s.io/v1/namespaces/", space,
                "/endpointslices?labelSelector=kubernetes.io%2Fservice-name%3D", parts[0]);
}

// Read for each call, because the token is rotated. Without TLS, the server is a local proxy that has its own.
net::HeaderBlock credentials(const config::Kubernetes& settings, const Url& server) {
  net::HeaderBlock headers{"user-agent", "reckon"};
  if (server.tls) headers.add("authorization", concat("Bearer ", trim(read_file(settings.token_file, kMiB))));
  return headers;
}

}  // namespace

struct Discovery::Reader {
  Reader(net::Loop& loop, config::Source own) : source(std::move(own)), pause(loop) {}

  void interrupt() {
    pause.wake();
    if (call != nullptr) call->cancel();
  }

  config::Source source;
  std::vector<std::string> addresses;
  std::string problem;
  net::Event pause;
  net::HttpCall* call = nullptr;
  bool has_tried = false;
  bool retired = false;
};

void Discovery::watch(const config::Config& config) {
  configured_ = config.models;
  dns_interval_ = config.dns_interval;
  const bool has_moved = std::exchange(kubernetes_, config.kubernetes) != config.kubernetes;
  auto before = std::exchange(readers_, {});
  for (const config::Model& model : configured_) {
    for (const config::Source& source : model.sources) {
      if (auto kept = before.extract(source.text())) {
        if (has_moved) kept.mapped()->interrupt();
        readers_.insert(std::move(kept));
      } else if (!readers_.contains(source.text())) {
        const auto reader = readers_[source.text()] = std::make_shared<Reader>(loop_, source);
        ++running_;
        loop_.post([this, reader] { net::spawn(keep_reading(reader)); });
      }
    }
  }
  for (const auto& [name, reader] : before) {
    reader->retired = true;
    reader->interrupt();
  }
}

std::vector<config::Model> Discovery::models() const {
  std::vector<config::Model> models = configured_;
  for (config::Model& model : models) {
    for (const config::Source& source : model.sources) {
      Url url = source.url;
      for (const std::string& address : readers_.at(source.text())->addresses) {
        url.address.host = address;
        model.add_replica(url, source.pool, source.is_prefill);
      }
    }
  }
  return models;
}

size_t Discovery::failing() const {
  return std::ranges::count_if(readers_, [](const auto& entry) { return !entry.second->problem.empty(); });
}

bool Discovery::has_tried_all() const {
  return std::ranges::all_of(readers_, [](const auto& entry) { return entry.second->has_tried; });
}

void Discovery::take(Reader& reader, std::vector<std::string> addresses) {
  if (reader.retired) return;
  if (addresses.size() > kMostReplicas)
    fail(Fault::kUpstream, concat("it gives over ", kMostReplicas, " replicas"), "", "split it into several");
  const bool is_news = !std::exchange(reader.problem, "").empty() || !reader.has_tried || addresses != reader.addresses;
  reader.has_tried = true;
  if (!is_news) return;
  reader.addresses = std::move(addresses);
  log::info(concat(reader.source.text(), " gives ", reader.addresses.size(), " replicas"));
  changed_();
}

Task<> Discovery::keep_reading(std::shared_ptr<Reader> reader) {
  const bool is_dns = reader->source.kind == config::Source::Kind::kDns;
  while (!reader->retired) {
    try {
      Task<> reading = is_dns ? look_up(*reader) : list_and_watch(*reader);
      co_await reading;
    } catch (const Failure& failure) {
      if (std::exchange(reader->problem, failure.what()).empty() && !reader->retired) {
        log::warn(concat("cannot read ", reader->source.text(), ", so its last ", reader->addresses.size(),
                         " replicas stay: ", failure.what()));
      }
    }
    reader->has_tried = true;
    co_await reader->pause.wait_until(Clock::now() + (is_dns ? dns_interval_ : kRetryInterval));
  }
  --running_;
}

Task<> Discovery::look_up(Reader& reader) {
  auto found = co_await net::resolve(loop_, reader.source.url.address.host);
  take(reader, std::move(found).or_throw());
}

Task<> Discovery::list_and_watch(Reader& reader) {
  const config::Kubernetes settings = kubernetes_;
  const Url server = api_server(settings);
  const std::string path = slices_path(reader.source.url.address.host, settings);
  net::FetchRequest wanted{server, nullptr, "GET", path, credentials(settings, server), "", kListTimeout, &reader.call};
  if (server.tls) wanted.tls = net::make_client_tls(settings.ca_file);
  const net::FetchResult list = co_await net::fetch(pool_, wanted);
  EndpointSlices slices;
  if (list.status != 200 || !slices.take_list(list.body)) {
    fail(Fault::kUpstream, "Kubernetes does not list its EndpointSlices", list.problem(),
         "check discovery.kubernetes, and let Reckon's service account list and watch them");
  }
  take(reader, slices.addresses());
  for (bool goes_on = true; goes_on && !reader.retired && settings == kubernetes_;) {
    wanted.path = concat(path, "&watch=1&allowWatchBookmarks=true&timeoutSeconds=", kWatchSeconds,
                         "&resourceVersion=", slices.version());
    wanted.headers = credentials(settings, server);
    const Instant start = Clock::now();
    goes_on = co_await watch_once(reader, wanted, slices);
    goes_on = goes_on && Clock::now() > start + kRetryInterval;
  }
}

// False if a new list is needed, which will also show what is wrong.
Task<bool> Discovery::watch_once(Reader& reader, const net::FetchRequest& wanted, EndpointSlices& slices) {
  const Timeouts timeouts;
  const Instant deadline = Clock::now() + kWatchSeconds * 1s + kListTimeout;
  const net::Outgoing request{wanted.method, wanted.path, wanted.headers, {}};
  net::HttpCall call(pool_, wanted.url, wanted.tls, timeouts);
  const std::unique_ptr<Reader, void (*)(Reader*)> forget_call(&reader, [](Reader* own) { own->call = nullptr; });
  reader.call = &call;
  std::optional<net::CallProblem> problem = co_await call.start(request, deadline);
  if (problem || call.reply_head().status != 200) co_return false;
  for (std::string text; !problem && !call.is_done() && text.size() < kLargestEvent;) {
    problem = co_await call.read_some(text, deadline);
    for (size_t end = text.find('\n'); end != std::string::npos; end = text.erase(0, end + 1).find('\n')) {
      if (!slices.take_event(std::string_view(text).substr(0, end))) co_return false;
    }
    take(reader, slices.addresses());
  }
  co_return call.is_done();
}

}  // namespace reckon::fleet
