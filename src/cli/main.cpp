#include <CLI/CLI.hpp>
#include <iostream>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/manual.h"
#include "config/reasoning.h"
#include "hub/hub.h"

namespace reckon::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr size_t kMostThreads = 1024;

void add_threads(CLI::App& command, size_t& threads, const std::string& help) {
  command.add_option("--threads", threads, help)->check(CLI::Range(size_t{1}, kMostThreads));
}

CLI::Option* add_rows(CLI::App& command, std::string& jsonl, bool& timing) {
  command.add_flag("--timing", timing, "Print the time taken, without loading, on standard error");
  return command.add_option("--jsonl", jsonl, R"(Rows of {"text": ...}; - is standard input)");
}

void add_model(CLI::App& command, const std::string& flag, std::string& model) {
  model = hub::kDefaultEncoder;
  command.add_option(flag, model, "A hub id or a folder")->capture_default_str();
}

void add_profile(CLI::App& command, std::string& profile) {
  command.add_option("--profile", profile, "Which of the shipped models to use (default: fast)")
      ->transform(CLI::IsMember({"fast", "modernbert", "multilingual"}, CLI::ignore_case));
}

CLI::Option* add_fleet(CLI::App& command, FleetOptions& options) {
  command.add_option("--config", options.config, "A YAML file");
  command.add_option("--family", options.family, "The models' family, if their names do not show it");
  return command.add_option("--backend", options.backends,
                            "A replica's URL, in place of the file's models; repeatable");
}

CLI::Option* add_max_loss(CLI::App& command, std::optional<double>& points, const std::string& help) {
  return command.add_option_function<double>(
                    "--max-loss", [&points](double given) { points = given; }, help)
      ->check(CLI::Range(0.0, config::kMostMaxLoss));
}

void add_serve(CLI::App& app, ServeOptions& options, int& exit_code) {
  CLI::App& command = *app.add_subcommand("serve", "Route requests to a fleet of replicas");
  CLI::Option* backend = add_fleet(command, options.fleet);
  CLI::Option* demo =
      command.add_flag("--demo", options.demo, "Route to a built-in simulated fleet")->excludes(backend);
  command.add_flag("--traffic", options.traffic, "With --demo: also send it made-up conversations")->needs(demo);
  command.add_option("--listen", options.listen, "HOST:PORT for traffic (default: 127.0.0.1:8800)");
  command.add_option("--admin", options.admin,
                     "HOST:PORT for health checks, metrics, the dashboard and the admin API (default: 127.0.0.1:8801)");
  command.add_option("--audit", options.audit, "A file for one line per request; - is standard output");
  add_threads(command, options.threads, "Network threads (default: one per core, up to 4)");
  command.add_flag("--shadow", options.shadow, "Record decisions without applying them; nothing is masked or blocked");
  add_max_loss(command, options.max_loss, "Save as much thinking as loses at most this many points of accuracy");
  command.add_option("--ext-proc", options.ext_proc, "HOST:PORT on which to be Envoy's external processor too");
  command.footer("Example: reckon serve --backend http://10.0.0.1:8000 --backend http://10.0.0.2:8000");
  command.callback([&] { exit_code = serve(options); });
}

void add_classify(CLI::App& app, ClassifyOptions& options, int& exit_code) {
  CLI::App& command =
      *app.add_subcommand("classify", "Print each text's subject, reasoning mode, injection score and PII");
  CLI::Option* text = command.add_option_function<std::string>(
      "text", [&](const std::string& given) { options.text = given; }, "One text");
  add_rows(command, options.jsonl, options.timing)->excludes(text);
  command.add_option("--config", options.config, "A YAML file, which needs no models");
  add_threads(command, options.threads, "Encoder threads (default: every core)");
  command.add_flag("--no-guards", options.no_guards, "Look for no PII or injection, which is much faster");
  command.footer("Example: reckon classify \"Prove that there are infinitely many primes.\"");
  command.callback([&] { exit_code = classify(options); });
}

void add_embed(CLI::App& app, EmbedOptions& options, int& exit_code) {
  CLI::App& command = *app.add_subcommand("embed", "Print the encoder's embedding of each text");
  add_model(command, "--model", options.model);
  add_rows(command, options.jsonl, options.timing)->required();
  command.add_option("--precision", options.precision, "The arithmetic")
      ->transform(CLI::IsMember({"int8", "f32"}, CLI::ignore_case))
      ->capture_default_str();
  add_threads(command, options.threads, "Encoder threads (default: every core)");
  command.add_option("--batch", options.batch, "The most texts in one pass")
      ->check(CLI::Range(1, 65536))
      ->capture_default_str();
  command.add_flag("--per-token", options.per_token, "Also print each token's hidden state");
  command.footer("Example: reckon embed --jsonl texts.jsonl > embeddings.jsonl");
  command.callback([&] { exit_code = embed(options); });
}

void add_tokenize(CLI::App& app, TokenizeOptions& options, int& exit_code) {
  CLI::App& command = *app.add_subcommand("tokenize", "Print each text's token ids, with offsets in code points");
  add_model(command, "--model", options.model);
  add_rows(command, options.jsonl, options.timing)->required();
  command.footer("Example: reckon tokenize --model answerdotai/ModernBERT-base --jsonl texts.jsonl");
  command.callback([&] { exit_code = tokenize(options); });
}

void add_json(CLI::App& command, bool& json) { command.add_flag("--json", json, "Print the results as JSON"); }

void add_output(CLI::App& command, TrainOptions& options) {
  options.out = "trained";
  command.add_option("--out", options.out, "The folder to write the models to")->capture_default_str();
  add_profile(command, options.profile);
  command.add_flag("--force", options.force, "Write the new predictor even if the current one scores better");
  add_threads(command, options.threads, "Threads (default: every core)");
  add_json(command, options.json);
}

CLI::Option* add_endpoint(CLI::App& command, CollectOptions& options) {
  command.add_option("--model", options.model, "The model to ask (default: the endpoint's first)");
  command.add_option("--family", options.family, "Its family, if its name does not show it");
  command.add_option("--concurrency", options.concurrency, "Questions at a time")
      ->check(CLI::Range(1, 1024))
      ->capture_default_str();
  command.add_option("--max-tokens", options.max_tokens, "The limit on each reply")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  return command.add_option("--endpoint,--backend", options.endpoint,
                            "The server's URL; RECKON_BACKEND_KEY is its key");
}

void add_train(CLI::App& app, TrainOptions& options, int& exit_code) {
  CLI::App& command =
      *app.add_subcommand("train", "Fit the subject model to labelled text, or the predictor to outcomes");
  command.add_option("data,--data", options.data, R"(A file or folder of {"text", "category"} rows, or of outcomes)")
      ->required();
  add_output(command, options);
  command.add_option("--encoder", options.encoder, "A hub id or a folder, in place of the profile's adapted encoder");
  command.add_option("--most-encoded", options.most_encoded,
                     "Fit the encoder's heads to about this many rows, for a slow one");
  command.add_option("--only", options.only, "For a folder with both: the part to train")
      ->transform(CLI::IsMember({"subject", "reasoning"}, CLI::ignore_case));
  command.add_flag("--leave-out", options.leave_out, "Also score each set of outcomes when it is left out of training");
  command.footer("Example: reckon train --data questions.jsonl --out my-models");
  command.callback([&] { exit_code = train(options); });
}

void add_calibrate(CLI::App& app, CalibrateOptions& options, int& exit_code) {
  CLI::App& command =
      *app.add_subcommand("calibrate", "Ask your model your questions in both modes, and fit the predictor to it");
  command
      .add_option("questions,--questions,--data", options.train.data, "JSONL or CSV rows with a question and an answer")
      ->required();
  add_endpoint(command, options.examine)->required();
  command.add_option("--config", options.config, "A YAML file, for families of your own");
  add_output(command, options.train);
  command.footer("Example: reckon calibrate questions.csv --endpoint http://10.0.0.1:8000 --out my-models");
  command.callback([&] { exit_code = calibrate(options); });
}

void add_admin_port(CLI::App& command, AdminPort& port) {
  command
      .add_option("--admin", port.address,
                  "The router's admin port, or its https:// URL; RECKON_ADMIN_TOKEN is the token")
      ->capture_default_str();
  command.add_option("--ca-file", port.ca_file, "The authorities to trust for https://, in place of the system's");
}

void add_explain(CLI::App& app, ExplainOptions& options, int& exit_code) {
  CLI::App& command = *app.add_subcommand(
      "explain", "Show what would be done with a request, or what was done with a past one, and why");
  CLI::Option* text = command.add_option_function<std::string>(
      "text", [&](const std::string& given) { options.text = given; }, "A user's message");
  command.add_option("--request", options.request, "A file with a whole JSON body; - is standard input")
      ->excludes(text);
  CLI::Option* past =
      command.add_option("--request-id,--id", options.request_id, "A past request's x-request-id")->excludes(text);
  command
      .add_option("--audit", options.audit,
                  "The log to find it in (default: the configured one, or else ask the router)")
      ->needs(past);
  add_admin_port(command, options.port);
  command.add_option("--route", options.route, "The body's route")->capture_default_str();
  command.add_option("--model", options.model, "The model that the message asks for")->capture_default_str();
  command.add_option("--header", options.headers, "\"name: value\"; repeatable")->allow_extra_args(false);
  command.add_option("--tenant", options.tenant, "Whose request it is (default: the first tenant's)");
  command.add_option("--config", options.config, "A YAML file");
  add_json(command, options.json);
  command.footer("Example: reckon explain --config reckon.yaml \"Why does my test hang?\"");
  command.callback([&] { exit_code = explain(options); });
}

void add_eval(CLI::App& app, EvalOptions& options, int& exit_code) {
  CLI::App& command = *app.add_subcommand("eval", "Score the models on labelled data, per source");
  command
      .add_option("data,--data", options.data,
                  "Outcomes, questions for --endpoint, or a folder with intent/, pii/ and the like")
      ->required();
  command.add_option("--config", options.config, "A YAML file, which needs no models");
  add_profile(command, options.profile);
  command.add_option("--split", options.split, "The rows to score")
      ->transform(CLI::IsMember({"dev", "test"}, CLI::ignore_case))
      ->capture_default_str();
  command.add_option("--only", options.only, "The parts to run")
      ->transform(CLI::IsMember({"subject", "pii", "injection", "everyday", "reasoning"}, CLI::ignore_case));
  command.add_option("--rows", options.rows, "The most rows from each source")->check(CLI::PositiveNumber);
  add_endpoint(command, options.examine);
  command.add_option("--outcomes", options.outcomes, "With --endpoint: where the answers are kept, and resumed from")
      ->capture_default_str();
  command.add_option("--plot", options.plot, "An SVG file for accuracy against tokens");
  CLI::Option* online = command.add_flag(
      "--online", options.online, "Run the reasoning loop over recorded pairs of answers, as if they were traffic");
  add_max_loss(command, options.max_loss, "With --online: the points of accuracy that may be lost (default: 1)")
      ->needs(online);
  command.add_flag("--drafts", options.drafts, "With --online: use drafts where they pay")->needs(online);
  command.add_option("--seeds", options.seeds, "With --online: how many runs, each in an order of its own")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str()
      ->needs(online);
  add_json(command, options.json);
  add_threads(command, options.threads, "Encoder threads (default: every core)");
  command.footer("Example: reckon eval --data my-data --only pii");
  command.callback([&] { exit_code = eval(options); });
}

void add_simulate(CLI::App& app, SimulateOptions& options, int& exit_code) {
  CLI::App& command = *app.add_subcommand("simulate", "Play a trace against simulated replicas, under each policy");
  command.add_option("trace,--trace", options.trace, "JSONL in Mooncake's or WEKA's format");
  command.add_option("--policy", options.policies, "Reckon's own or baselines, with commas (default: all)")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--replicas", options.replicas, "How many")->check(CLI::Range(1, 4096))->capture_default_str();
  command.add_option("--prefill", options.prefill, "How many of those only read prompts, for the others to decode");
  command.add_option("--ranks", options.ranks, "With --serve: the data-parallel ranks of each")
      ->check(CLI::Range(1, 256));
  command.add_option("--hardware", options.hardware, "qwen2.5-7b, qwen3-14b or qwen3-32b; several alternate")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--load,--rate,--users", options.load, "Requests a second, or users for a trace of sessions")
      ->check(CLI::Range(0.01, 1e6));
  command.add_flag("--capacity", options.capacity, "Search from there for the highest load that meets the targets");
  command.add_option("--seed", options.seeds, "One run for each")->delimiter(',')->allow_extra_args(false);
  command.add_option("--seconds", options.seconds, "The longest simulated time")->check(CLI::Range(1.0, 1e6));
  command.add_flag("--faults", options.faults, "Add crashes, lost metrics and churn");
  command.add_option("--flood", options.flood, "Requests a second from another tenant, which are not scored")
      ->check(CLI::Range(0.0, 1e5));
  command.add_option("--config", options.config, "A YAML file, for its `scheduling`");
  command.add_flag("--serve", options.serve, "Serve the replicas over HTTP in real time, and print their URLs");
  add_threads(command, options.threads, "Runs at a time (default: every core)");
  add_json(command, options.json);
  command.footer("Example: reckon simulate trace.jsonl --capacity --policy auto,llm-d");
  command.callback([&] { exit_code = simulate(options); });
}

void add_init(CLI::App& app, InitOptions& options, int& exit_code) {
  CLI::App& command = *app.add_subcommand("init", "Write a short configuration for backends that are running");
  command.add_option("url,--backend", options.backends, "A replica's URL; repeatable")->capture_default_str();
  command.add_option("--out,--config", options.out, "The file to write; - is standard output")->capture_default_str();
  command.add_flag("--force", options.force, "Replace the file if it exists");
  command.footer("Example: reckon init --backend http://10.0.0.1:8000");
  command.callback([&] { exit_code = init(options); });
}

void add_check(CLI::App& app, CheckOptions& options, int& exit_code) {
  CLI::App& command =
      *app.add_subcommand("check", "Check the configuration, and each replica's salts, switch and KV events");
  add_fleet(command, options.fleet);
  command.add_flag("--offline", options.offline, "Check only the configuration");
  add_json(command, options.json);
  command.footer("Example: reckon check --config reckon.yaml");
  command.callback([&] { exit_code = check(options); });
}

void add_period(CLI::App& command, std::string& since, std::string& until) {
  command.add_option("--since", since, "In UTC, like 2026-03-04 or 2026-03-04T10:15");
  command.add_option("--until", until, "The end of that period, inclusive");
}

void add_audit(CLI::App& app, AuditOptions& options, int& exit_code) {
  CLI::App& command = *app.add_subcommand("audit", "Verify the audit log's chain, or print its records");
  command.add_option("what", options.what, "verify or query")
      ->transform(CLI::IsMember({"verify", "query"}, CLI::ignore_case));
  command.add_option("files", options.files, "The log, or its files from the oldest on (default: the configured one)");
  command.add_option("--config", options.config,
                     "A YAML file; without one, the key is RECKON_AUDIT_KEY, RECKON_SECRET or LOG.key");
  command.add_option("--tenant", options.tenant, "Query only this tenant's");
  command.add_option("--replica", options.replica, "Query only what reached this replica");
  add_period(command, options.since, options.until);
  command.add_option("--where", options.where, "FIELD=VALUE, like guards.effect=blocked; repeatable")
      ->allow_extra_args(false);
  add_json(command, options.json);
  command.footer("Example: reckon audit verify --config reckon.yaml");
  command.callback([&] { exit_code = audit(options); });
}

void add_admin(CLI::App& app, AdminOptions& options, int& exit_code) {
  CLI::App& command =
      *app.add_subcommand("admin", "Look at a running router, or act on a tenant, key, replica or rollout");
  command.add_option("what", options.what, "A view or an action")->required();
  command.add_option("target", options.target, "What to act on");
  add_admin_port(command, options.port);
  command.add_option("--name", options.name, "For create-key: what the key is for");
  command.add_option("--expires", options.expires, "For create-key and expire-key: a time, like 2027-03-04T10:15:00Z");
  command.add_option_function<size_t>(
      "--grace", [&](size_t grace) { options.grace = grace; },
      "For rotate-key: the seconds for which the old key still works");
  command.add_option("--settings", options.settings,
                     "For create-key and set-tenant: JSON with `models`, `limits` and so on");
  command.add_option("--after", options.after, "For keys: the `after` of the page before");
  command.add_option_function<double>("--weight", [&](double weight) { options.weight = weight; }, "From 0 to 1");
  command.add_option("--tenant", options.tenant, "For explain: whose request it is");
  command.add_option("--model", options.model, "For explain: the model that the request names");
  command.add_option_function<double>(
      "--price", [&](double price) { options.price = price; }, "For explain: another price of thinking");
  add_period(command, options.since, options.until);
  add_json(command, options.json);
  command.footer(admin_help() + "\nExample: reckon admin rollback new-prompt");
  command.callback([&] { exit_code = admin(options); });
}

void add_usage(CLI::App& app, UsageOptions& options, int& exit_code) {
  CLI::App& command = *app.add_subcommand("usage", "Print the requests, tokens and cost that a router has recorded");
  command.add_option("--by", options.by, "Some of tenant, key, model and day, with commas")->capture_default_str();
  command.add_option("--since", options.since, "The first day, in UTC, like 2026-03-01");
  command.add_option("--until", options.until, "The last day");
  command.add_option("--tenant", options.tenant, "Only this tenant's");
  add_admin_port(command, options.port);
  add_json(command, options.json);
  command.add_flag("--csv", options.csv, "Print the results as CSV")->excludes("--json");
  command.footer("Example: reckon usage --by tenant,model --since 2026-03-01 --csv > march.csv");
  command.callback([&] { exit_code = usage(options); });
}

void add_import(CLI::App& app, ImportOptions& options, int& exit_code) {
  CLI::App& command =
      *app.add_subcommand("import", "Print a Reckon configuration for one of LiteLLM or vLLM's Semantic Router");
  command.add_option("file", options.file, "Its YAML file; - is standard input")->required();
  command.footer("Example: reckon import litellm.yaml > reckon.yaml");
  command.callback([&] { exit_code = import_config(options); });
}

Manual describe(const CLI::App& app) {
  Manual manual;
  for (const CLI::App* command : app.get_subcommands({})) {
    manual.push_back({command->get_name(), command->get_description(), command->get_footer()});
    for (const CLI::Option* option : command->get_options()) {
      const std::string value = option->get_lnames().empty() ? option->get_name() : option->get_type_name();
      manual.back().flags.push_back({option->get_lnames(),
                                     option->get_expected_min() > 0 || option->get_lnames().empty() ? value : "",
                                     option->get_description()});
    }
  }
  return manual;
}

void add_manuals(CLI::App& app, std::string& shell) {
  CLI::App& command = *app.add_subcommand("completions", "Print a shell's completions");
  command.add_option("shell", shell, "bash, zsh or fish")
      ->required()
      ->transform(CLI::IsMember({"bash", "zsh", "fish"}, CLI::ignore_case));
  command.footer("Example: source <(reckon completions bash)");
  command.callback([&] { std::cout << completions(describe(app), shell); });
  app.add_subcommand("man", "Print the man page")->footer("Example: reckon man | man -l -")->callback([&] {
    std::cout << man_page(describe(app), RECKON_VERSION, app.get_description());
  });
}

int run(int argc, char** argv) {
  CLI::App app("Reckon decides whether a model should reason about a request, and which replica serves it.", "reckon");
  app.set_version_flag("--version", "reckon " RECKON_VERSION);
  app.require_subcommand(1);
  int exit_code = 0;
  ServeOptions serve_options;
  add_serve(app, serve_options, exit_code);
  ClassifyOptions classify_options;
  add_classify(app, classify_options, exit_code);
  EmbedOptions embed_options;
  add_embed(app, embed_options, exit_code);
  TokenizeOptions tokenize_options;
  add_tokenize(app, tokenize_options, exit_code);
  TrainOptions train_options;
  add_train(app, train_options, exit_code);
  EvalOptions eval_options;
  add_eval(app, eval_options, exit_code);
  CalibrateOptions calibrate_options;
  add_calibrate(app, calibrate_options, exit_code);
  ExplainOptions explain_options;
  add_explain(app, explain_options, exit_code);
  SimulateOptions simulate_options;
  add_simulate(app, simulate_options, exit_code);
  InitOptions init_options;
  add_init(app, init_options, exit_code);
  CheckOptions check_options;
  add_check(app, check_options, exit_code);
  AuditOptions audit_options;
  add_audit(app, audit_options, exit_code);
  AdminOptions admin_options;
  add_admin(app, admin_options, exit_code);
  UsageOptions usage_options;
  add_usage(app, usage_options, exit_code);
  ImportOptions import_options;
  add_import(app, import_options, exit_code);
  std::string shell;
  add_manuals(app, shell);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::string remark = argc == 1 ? app.help() : explain_typo(describe(app), {argv + 1, argv + argc});
    if (error.get_exit_code() == 0 || remark.empty()) return app.exit(error) == 0 ? 0 : kExitUsage;
    std::cerr << remark;
    return kExitUsage;
  }
  return exit_code;
}

}  // namespace
}  // namespace reckon::cli

int main(int argc, char** argv) {
  try {
    return reckon::cli::run(argc, argv);
  } catch (const reckon::Failure& failure) {
    std::cerr << failure.error().paragraph();
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
  }
  return reckon::cli::kExitFailure;
}
