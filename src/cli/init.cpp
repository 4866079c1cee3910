#include <filesystem>

#include "base/file.h"
#include "base/log.h"
#include "cli/commands.h"
#include "fleet/catalog.h"
#include "json/writer.h"
#include "net/fetch.h"

namespace reckon::cli {
namespace {

constexpr std::string_view kRest = R"(
reasoning:
  mode: auto                      # auto | always | never | category | passthrough
  max_loss: 1                     # Save as much thinking as loses at most one point of accuracy
  # drafts: auto                  # Answer without thinking first, where that pays
guards:
  pii: {action: flag}             # off | flag | mask | block
  injection: {action: flag}       # off | flag | block
scheduling:
  policy: auto                    # auto | session | prefix-hash | least-load | round-robin

# To decide and record, but change no request:
# shadow: true
# audit: {path: audit.jsonl}

# To give each team its own key and cache:
# secret: ${RECKON_SECRET}
# tenants:
#   - {name: acme, api_keys: ["${ACME_KEY}"]}
)";

// As YAML that means this text and nothing else.
std::string literal(std::string text) {
  for (size_t at = text.find("${"); at != std::string::npos; at = text.find("${", at + 3)) text.insert(at, "$");
  return json::quoted(text);
}

fleet::Replica ask(const std::string& backend, const std::string& key, size_t number) {
  const Url url = parse_url(backend).or_throw();
  net::FetchRequest wanted{url, url.tls ? net::make_client_tls("") : nullptr, "GET", "/v1/models", {}, "", 10s};
  if (!key.empty()) wanted.headers.add("authorization", "Bearer " + key);
  const net::FetchResult reply = net::fetch_now(wanted);
  fleet::Replica replica{ReplicaId{static_cast<uint32_t>(number)}, url, url.text(), fleet::parse_listing(reply.body)};
  if (replica.listed.empty()) {
    fail(Fault::kUpstream, "no model is listed at " + url.text(), reply.problem(),
         reply.status == 401 ? "set RECKON_BACKEND_KEY" : "start the server, or name a running one with --backend URL");
  }
  return replica;
}

std::string describe(const fleet::Catalog& catalog, bool has_key) {
  std::string text =
      "# Reckon's configuration. Check it with `reckon check --config FILE`; docs/configuration.md has every key.\n"
      "version: 1\n"
      "listen: 127.0.0.1:8800            # Clients use http://127.0.0.1:8800/v1\n"
      "admin: {listen: 127.0.0.1:8801}   # The dashboard, metrics and health\n\n"
      "models:                           # The model name `auto` means the first that fits\n";
  for (const fleet::Model& model : catalog.models()) {
    append(text, "  - name: ", literal(model.name()), "\n");
    text += model.family.name.empty()
                ? "    # family: qwen3               # Not detected, so its reasoning is left alone\n"
                : concat("    family: ", model.family.name, "\n");
    if (has_key) text += "    api_key: ${RECKON_BACKEND_KEY}\n";
    text += "    replicas:\n";
    for (const ReplicaId id : model.replicas) append(text, "      - ", literal(catalog.replicas().at(id).name), "\n");
  }
  return concat(text, kRest);
}

}  // namespace

int init(const InitOptions& options) {
  if (std::error_code ignored; !options.force && std::filesystem::exists(options.out, ignored))
    fail(Fault::kBadInput, options.out + " exists", "", "name another file with --out, or replace it with --force");
  const std::string key = environment("RECKON_BACKEND_KEY");
  config::Config config{.models = {{}}};
  std::vector<fleet::Replica> replicas;
  for (const std::string& backend : options.backends) {
    fleet::Replica replica = ask(backend, key, replicas.size());
    if (config.models[0].add_replica(replica.url, config::kDefaultPool)) replicas.push_back(std::move(replica));
  }
  const std::string text = describe({config, replicas}, !key.empty());
  if (options.out == "-") {
    File::append_to("-").write(text);
  } else {
    replace_file(options.out, {text});
    log::info(concat("wrote ", options.out, "; next: reckon serve --config ", options.out));
  }
  return 0;
}

}  // namespace reckon::cli
