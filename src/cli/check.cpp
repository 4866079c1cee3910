#include "analysis/analysis.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/fleet_options.h"
#include "fleet/checks.h"
#include "learn/table.h"

namespace reckon::cli {
namespace {

class Inspector {
 public:
  explicit Inspector(const config::Config& config)
      : config_(config), tls_(net::make_client_tls(config.tls.replica_ca)) {}

  // Returns whether all is well.
  bool run() {
    loop_.post([this] { net::spawn(check_all()); });
    loop_.run();
    return is_well_;
  }

  learn::Table table{"Replicas", {"replica", "model", "check", "result", "detail"}};

 private:
  net::Task<> check_all() {
    for (const config::Model& entry : config_.models) {
      for (const Url& url : entry.all_replicas()) co_await check(entry, url);
    }
    loop_.stop();
  }

  net::Task<> check(config::Model entry, const Url& url) {
    const fleet::Model unknown;
    const fleet::Dialect plain{.api_key = entry.api_key};
    fleet::Checker first(pool_, url, tls_, unknown, plain);
    const net::FetchResult listing = co_await first.ask("/v1/models", "", config_.health.timeout);
    config::Config config = config_;
    entry.replicas = {url};
    entry.prefill.clear();
    config.models = {entry};
    const fleet::Catalog catalog(config, {{{}, url, url.text(), fleet::parse_listing(listing.body)}});
    const bool is_up = listing.status == 200 && !catalog.models().empty();
    const std::string name = is_up ? catalog.models()[0].name() : entry.name;
    const auto add = [&](std::string_view what, const fleet::Finding& finding, std::string_view yes,
                         std::string_view no, bool matters) {
      const std::string_view known = finding.works == true ? yes : no;
      table.rows.push_back(
          {url.text(), name, std::string(what), std::string(finding.works ? known : "unknown"), finding.detail});
      is_well_ = is_well_ && (finding.works != false || !matters);
    };
    add("health", {is_up, is_up ? "" : listing.problem()}, "up", "down", true);
    if (!is_up) co_return;
    const fleet::Model& model = catalog.models()[0];
    const fleet::Dialect& dialect = model.dialect_of(model.replicas[0]);
    if (dialect.server.is_hosted) co_return;
    fleet::Checker checker(pool_, url, tls_, model, dialect);
    const fleet::Finding salt = co_await checker.salt();
    add("salt", salt, "honoured", "ignored", config_.tenancy.tenants.size() > 1);
    const fleet::Finding reasoning = co_await checker.reasoning_switch();
    add("switch", reasoning, "works", "no effect", true);
    const fleet::Finding events = co_await checker.kv_events(loop_);
    add("kv events", events, "arrive", "silent", false);
  }

  const config::Config& config_;
  net::Loop loop_;
  net::ConnectionPool pool_{loop_};
  net::TlsContext tls_;
  bool is_well_ = true;
};

}  // namespace

int check(const CheckOptions& options) {
  const config::Config config = configure(options.fleet, {});
  if (config.classifies()) {  // The names in the file are checked against the models, which needs no encoder.
    config::Config offline = config;
    offline.classifier.use_encoder = false;
    offline.signals.clear();
    analysis::Models::load(offline, {});
  }
  log::info("the configuration is valid");
  if (options.offline) return 0;
  for (const config::Model& model : config.models) {
    for (const config::Source& source : model.sources)
      log::info(concat("the replicas of ", source.text(), " are not checked; name one with --backend"));
  }
  Inspector inspector(config);
  const bool is_well = inspector.run();
  File::append_to("-").write(options.json ? inspector.table.json() : inspector.table.text());
  return is_well ? 0 : 1;
}

}  // namespace reckon::cli
