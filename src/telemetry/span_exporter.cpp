#include "telemetry/span_exporter.h"

#include "base/file.h"
#include "base/log.h"
#include "json/writer.h"

namespace reckon::telemetry {
namespace {

constexpr Duration kBetweenBatches = 500ms;
constexpr Duration kExportTimeout = 5s;
constexpr std::string_view kPath = "/v1/traces";

net::HeaderBlock headers_for_collector() {
  net::HeaderBlock headers{"content-type", "application/json"};
  const std::string given = environment("OTEL_EXPORTER_OTLP_HEADERS");
  for (const std::string_view pair : split(given, ',')) {
    if (const size_t sign = pair.find('='); sign != std::string_view::npos)
      headers.add(trim(pair.substr(0, sign)), percent_decoded(trim(pair.substr(sign + 1))));
  }
  return headers;
}

std::string batch_of(const std::vector<std::string>& spans) {
  return concat(R"({"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":)",
                json::quoted(environment("OTEL_SERVICE_NAME", "reckon")),
                R"(}}]},"scopeSpans":[{"scope":{"name":"reckon"},"spans":[)", join(spans, ","), "]}]}]}");
}

}  // namespace

void SpanExporter::tick() {
  if (Clock::now() >= next_) flush();
}

void SpanExporter::flush() {
  if (is_sending_) return;
  next_ = Clock::now() + kBetweenBatches;
  pool_.prune(Clock::now());
  if (std::vector<std::string> spans = spans_.take(); !spans.empty()) net::spawn(send(std::move(spans)));
}

net::Task<> SpanExporter::send(std::vector<std::string> spans) {
  const std::optional<Url> url = collector_();
  if (!url) co_return;
  if (url->tls && !tls_) tls_ = net::make_client_tls("");
  net::FetchRequest wanted{*url,          tls_, "POST", std::string(kPath), headers_for_collector(), batch_of(spans),
                           kExportTimeout};
  if (url->prefix.ends_with(kPath)) wanted.url.prefix.resize(url->prefix.size() - kPath.size());
  is_sending_ = true;
  const net::FetchResult reply = co_await net::fetch(pool_, wanted);
  is_sending_ = false;
  const bool failed = reply.status / 100 != 2;
  metrics_.count_spans(failed ? "dropped" : "exported", spans.size());
  if (!std::exchange(is_failing_, failed) && failed) {
    log::warn(concat("cannot export traces to ", url->text(), ": ", reply.problem(),
                     ". Check that telemetry.otlp is a collector's HTTP port, usually 4318"));
  }
}

}  // namespace reckon::telemetry
