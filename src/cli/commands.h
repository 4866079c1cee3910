// Each command is a plain struct of options and a function. Only main.cpp knows the command line's syntax.
// A command returns its exit code, or throws a Failure.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace reckon::cli {

struct FleetOptions {
  std::string config;
  std::vector<std::string> backends;
  std::string family;
};

struct InitOptions {
  std::vector<std::string> backends{"http://127.0.0.1:8000"};
  std::string out = "reckon.yaml";
  bool force = false;
};
int init(const InitOptions& options);

struct CheckOptions {
  FleetOptions fleet;
  bool offline = false;
  bool json = false;
};
int check(const CheckOptions& options);

struct AuditOptions {
  std::string what = "verify";
  std::vector<std::string> files;
  std::string config;
  std::string tenant;
  std::string replica;
  std::string since;
  std::string until;
  std::vector<std::string> where;
  bool json = false;
};
int audit(const AuditOptions& options);

struct AdminPort {
  std::string address = "127.0.0.1:8801";
  std::string ca_file;
};

struct UsageOptions {
  AdminPort port;
  std::string by = "tenant";
  std::string since;
  std::string until;
  std::string tenant;
  bool csv = false;
  bool json = false;
};
int usage(const UsageOptions& options);

struct ImportOptions {
  std::string file;
};
int import_config(const ImportOptions& options);

struct AdminOptions {
  std::string what;
  std::string target;
  AdminPort port;
  std::string name;
  std::string expires;
  std::optional<size_t> grace;
  std::string settings = "{}";
  std::string after;
  std::optional<double> weight;
  std::string tenant;
  std::string model;
  std::optional<double> price;
  std::string since;
  std::string until;
  bool json = false;
};
int admin(const AdminOptions& options);
std::string admin_help();

struct ServeOptions {
  FleetOptions fleet;
  std::string listen;
  std::string admin;
  std::string audit;
  std::string ext_proc;
  size_t threads = 0;  // 0: as the configuration says.
  bool demo = false;
  bool traffic = false;
  bool shadow = false;
  std::optional<double> max_loss;
};
int serve(const ServeOptions& options);

struct ClassifyOptions {
  std::optional<std::string> text;
  std::string jsonl;
  std::string config;
  size_t threads = 0;  // 0: every core.
  bool timing = false;
  bool no_guards = false;
};
int classify(const ClassifyOptions& options);

struct TrainOptions {
  std::string data;
  std::string out;
  std::string profile = "fast";
  std::string encoder;
  size_t threads = 0;       // 0: every core.
  size_t most_encoded = 0;  // 0: every row.
  std::string only;
  bool leave_out = false;
  bool force = false;
  bool json = false;
};
int train(const TrainOptions& options);

struct CollectOptions {
  std::string endpoint;
  std::string model;
  std::string family;
  size_t concurrency = 8;
  size_t max_tokens = 8192;
};

struct CalibrateOptions {
  TrainOptions train;
  CollectOptions examine;
  std::string config;
};
int calibrate(const CalibrateOptions& options);

struct ExplainOptions {
  std::optional<std::string> text;
  std::string request;
  std::string request_id;
  std::string audit;
  AdminPort port;
  std::string route = "/v1/chat/completions";
  std::string model = "auto";
  std::vector<std::string> headers;
  std::string tenant;
  std::string config;
  bool json = false;
};
int explain(const ExplainOptions& options);

struct EvalOptions {
  std::string data;
  std::string config;
  std::string profile;
  std::string split = "test";
  std::vector<std::string> only;
  CollectOptions examine;
  std::string outcomes = "outcomes.jsonl";
  std::string plot;
  bool online = false;
  std::optional<double> max_loss;
  bool drafts = false;
  size_t seeds = 10;
  size_t rows = SIZE_MAX;
  size_t threads = 0;  // 0: every core.
  bool json = false;
};
int eval(const EvalOptions& options);

struct SimulateOptions {
  std::string trace;
  std::string config;
  std::vector<std::string> policies;  // Empty: all.
  std::vector<std::string> hardware{"qwen2.5-7b"};
  std::vector<uint64_t> seeds{0};
  size_t replicas = 8;
  size_t ranks = 1;
  size_t prefill = 0;
  double load = 0;  // 0: a usual one.
  double seconds = 0;
  double flood = 0;
  size_t threads = 0;  // 0: every core.
  bool capacity = false;
  bool faults = false;
  bool serve = false;
  bool json = false;
};
int simulate(const SimulateOptions& options);

struct TokenizeOptions {
  std::string model;
  std::string jsonl;
  bool timing = false;
};
int tokenize(const TokenizeOptions& options);

struct EmbedOptions {
  std::string model;
  std::string jsonl;
  std::string precision = "int8";
  size_t threads = 0;  // 0: every core.
  size_t batch = 32;
  bool per_token = false;
  bool timing = false;
};
int embed(const EmbedOptions& options);

}  // namespace reckon::cli
