#include "serve/envoy/processor.h"

#include "base/text.h"
#include "request/background.h"
#include "request/serve.h"
#include "serve/envoy/messages.h"
#include "serve/envoy/transport.h"

namespace reckon::serve::envoy {
namespace {

using net::GrpcStatus;
using net::Task;

constexpr std::string_view kService = "envoy.service.ext_proc.v3.ExternalProcessor";
constexpr Duration kHealthInterval = 100ms;

class Counted {
 public:
  explicit Counted(std::atomic<size_t>& count) : count_(count), place_(++count) {}
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

  [[nodiscard]] size_t place() const { return place_; }

 private:
  std::atomic<size_t>& count_;
  size_t place_;
};

Task<> refuse(net::GrpcCall& call) { co_return call.finish(GrpcStatus::kUnimplemented); }

}  // namespace

Task<> Processor::serve_connection(net::Socket& socket, const net::ServerSettings& settings, const bool& draining) {
  const std::string process_path = concat("/", kService, "/Process");
  const net::GrpcService service = [&](net::GrpcCall& call) {
    if (call.path() == process_path) return process(call);
    const bool watches = call.path() == "/grpc.health.v1.Health/Watch";
    return watches || call.path() == "/grpc.health.v1.Health/Check" ? report_health(call, watches, draining)
                                                                    : refuse(call);
  };
  co_await net::serve_grpc(loop_, socket, settings, draining, router_.buffered, service);
}

Task<> Processor::process(net::GrpcCall& call) {
  const auto snapshot = router_.snapshot();
  const config::Config& config = snapshot->config;
  const Counted counted(processor_status_.requests);
  const std::optional<std::string> bytes = co_await call.receive(Clock::now() + config.timeouts.client_headers);
  wire::FromEnvoy first;
  const bool is_usable = bytes && first.ParseFromString(*bytes) && !first.only_observes();
  // A replica's reply to a request that Reckon never saw means that Envoy skips it, which must not go unnoticed.
  if (is_usable && first.has_response_head() && is_from_envoy(first, read_head(first.response_head())))
    co_return co_await let_reply_pass(call, first, config);
  if (!is_usable || !first.has_request_head()) co_return call.finish(GrpcStatus::kInvalidArgument);

  ExtProcStream stream(call, first, config);
  EnvoyTransport transport(stream, pool_, router_.metrics, config.envoy.fallbacks, offered_endpoints(first));
  auto request = std::make_unique<request::Request>(
      router_, executor_, request::Arrival{stream.head(), random_.next(), [&first] { return client_address(first); }});
  if (counted.place() > config.limits.connections) {
    const Error full{Fault::kNoCapacity, "the router is full",
                     concat("it has its limit of ", config.limits.connections, " open requests"),
                     "try again shortly, or raise limits.connections"};
    co_await request::serve_refusal(*request, stream, full);
  } else {
    co_await request::serve(*request, stream, transport);
  }
  request::end_request(std::move(request), direct_);
  co_await stream.finish();
}

Task<> Processor::report_health(net::GrpcCall& call, bool keeps_reporting, const bool& draining) {
  const std::optional<std::string> bytes = co_await call.receive(Clock::now() + Timeouts().client_headers);
  wire::HealthQuestion question;
  if (!bytes || !question.ParseFromString(*bytes)) co_return call.finish(GrpcStatus::kInvalidArgument);
  const std::string& name = question.service();
  const bool is_known = name.empty() || name == "liveness" || name == "readiness" || name == kService;
  if (!is_known && !keeps_reporting) co_return call.finish(GrpcStatus::kNotFound);
  for (wire::HealthAnswer answer;; co_await net::sleep(loop_, kHealthInterval)) {
    const bool serves = name == "liveness" || (processor_status_.is_ready && !draining);
    const auto known = serves ? wire::HealthAnswer::SERVING : wire::HealthAnswer::NOT_SERVING;
    const auto before = answer.state();
    answer.set_state(is_known ? known : wire::HealthAnswer::SERVICE_UNKNOWN);
    if (answer.state() != before) call.send(answer.SerializeAsString());
    if (!keeps_reporting || draining || call.is_cancelled()) co_return;
  }
}

}  // namespace reckon::serve::envoy
