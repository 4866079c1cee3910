#include "admin/past_request.h"
#include "base/text_file.h"
#include "cli/admin_client.h"
#include "request/dry_run.h"

namespace reckon::cli {
namespace {

constexpr std::string_view kStandInModel = "Qwen/Qwen3-32B";

// No replica is asked, so a model needs its name here.
request::Snapshot offline_snapshot(const ExplainOptions& options) {
  request::Snapshot snapshot{options.config.empty() ? config::Config() : config::load(options.config)};
  config::Config& config = snapshot.config;
  config.encoder_deadline = 1h;
  if (config.models.empty()) config.models.emplace_back();
  std::vector<fleet::Replica> replicas;
  for (config::Model& model : config.models) {
    if (model.name.empty()) model.name = options.model == config::kAutoModel ? kStandInModel : options.model;
    for (const config::Source& source : model.sources) model.add_replica(source.url, source.pool, source.is_prefill);
    if (model.replicas.empty()) model.add_replica(Url{.address = {"replica", 8000}}, config::kDefaultPool);
    for (const Url& url : model.all_replicas()) {
      if (std::ranges::count(replicas, url, &fleet::Replica::url) == 0)
        replicas.push_back({ReplicaId{static_cast<uint32_t>(replicas.size())}, url, url.text()});
    }
  }
  snapshot.set_catalog({config, replicas}, [](ReplicaId /*replica*/) { return true; });
  if (config.classifies()) snapshot.models = analysis::Models::await(config, 0);
  if (config.tools.select > 0) {
    snapshot.models.load_for_retrieval(config, {});
    snapshot.models.embedder->encoder().await();
  }
  return snapshot;
}

// Strings stay in their quotes, which keeps control characters off the terminal.
void print_members(json::Value object, std::string& out) {
  constexpr size_t kNameWidth = 18;
  for (const auto [key, value] : object.members()) {
    const std::string name = key.string();
    append(out, "  ", name, std::string(kNameWidth - std::min(kNameWidth - 1, name.size()), ' '), value.raw(), "\n");
  }
}

std::string readable(const std::string& explanation) {
  const json::Document document = json::Document::parse(explanation).or_throw();
  const json::Value root = document.root();
  std::string out = "Signals\n";
  print_members(root["signals"], out);
  out += "Decision\n";
  print_members(root["decision"], out);
  if (root["reply"].exists())
    return concat(out, "Reckon answers ", root["status"].raw(), "\n  ", root["reply"].raw(), "\n");
  append(out, "  ", root["reason"].string(), "\nEdits\n");
  for (const json::Value edit : root["edits"].items()) {
    append(out, "  ", edit["path"].string(), edit["set"].exists() ? " = " : " is removed", edit["set"].raw(), "\n");
  }
  return concat(out, "The replica gets\n  ", root["body"].string(), "\n");
}

int explain_past(const ExplainOptions& options) {
  const std::string log =
      options.audit.empty() && !options.config.empty() ? config::load(options.config).audit.path : options.audit;
  const std::string found =
      log.empty() ? ask_admin(options.port, "explain", {"GET", "requests/" + percent_encoded(options.request_id)})
                  : admin::explain_from_log(log, options.request_id);
  const json::Document document = json::Document::parse(found).or_throw();
  std::string text;
  for (const json::Value part : document.root()["explanation"].items()) append(text, part.string(), "\n");
  File::append_to("-").write(options.json ? found + "\n" : text);
  return 0;
}

}  // namespace

int explain(const ExplainOptions& options) {
  if (!options.request_id.empty()) return explain_past(options);
  if (!options.text && options.request.empty())
    fail(Fault::kBadInput, "there is nothing to explain", "",
         "pass a text in quotes, --request FILE or --request-id ID");
  net::Head head{.method = "POST", .target = options.route};
  for (const std::string& header : options.headers) {
    const size_t colon = header.find(':');
    if (colon == std::string::npos)
      fail(Fault::kBadInput, quote(header) + " is not a header", "", "write it like \"x-team: search\"");
    head.headers.push_back({lower(trim(header.substr(0, colon))), std::string(trim(header.substr(colon + 1)))});
  }
  const request::DryRunInput input{.head = std::move(head),
                                   .body = options.text ? request::chat_request(*options.text, options.model)
                                                        : read_text_file(options.request, Limits().body),
                                   .terms = {options.tenant},
                                   .random = Random::from_entropy().next(),
                                   .patience = 1h};
  net::Loop loop;  // It goes last, since the encoder's threads may still post to it.
  request::Router router;
  router.publish(offline_snapshot(options), Clock::now());
  router.overrides.keep_in(router.snapshot()->config.state_path);
  request::LoopExecutor executor(loop);
  const std::string explanation = net::run_to_end(loop, request::explain(router, executor, input));
  File::append_to("-").write(options.json ? explanation + "\n" : readable(explanation));
  return 0;
}

}  // namespace reckon::cli
