#include "config/models.h"

#include "base/text.h"
#include "config/yaml.h"

namespace reckon::config {
namespace {

constexpr size_t kLongestContext = 100'000'000;

KvEvents read_kv_events(const Node& node) {
  if (node.is_text()) return {node.choice({"auto", "off", "on", "false", "true"}) % 2 == 0};
  node.allow({"port", "replay_port"});
  size_t ports[2] = {};
  node["port"].read(ports[0], 1, UINT16_MAX);
  node["replay_port"].read(ports[1], 1, UINT16_MAX);
  return {true, static_cast<uint16_t>(ports[0]), static_cast<uint16_t>(ports[1])};
}

void read_replicas(const Node& list, std::string_view pool, Model& model, bool is_prefill = false) {
  for (const Node& item : list.items()) {
    if (!item.check(model.add_replica(item.text(), pool, is_prefill)))
      item.reject("this replica is listed twice", "remove one");
  }
}

Prices read_prices(const Node& node) {
  constexpr double kHighestPrice = 1e6;
  node.allow({"input", "cached", "output"});
  Prices prices;
  node["input"].read(prices.input, 0, kHighestPrice);
  prices.cached = prices.input;
  node["cached"].read(prices.cached, 0, kHighestPrice);
  node["output"].read(prices.output, 0, kHighestPrice);
  return prices;
}

Model read_model(const Node& node, const Families& families, const Servers& servers) {
  node.allow({"name", "family", "server", "replicas", "pools", "api_key", "fallback", "context", "tools", "images",
              "budget", "compare", "kv_events", "prefill", "bootstrap_port", "aliases", "apis", "cost"});
  Model model;
  node["name"].read(model.name);
  if (model.name == kAutoModel)
    node["name"].reject("`auto` asks Reckon to choose", "use the name that the replicas serve");
  if (node["family"].is_set()) model.family = families.names()[node["family"].choice(families.names())];
  if (node["server"].is_set()) model.server = servers.names()[node["server"].choice(servers.names())];
  node["context"].read(model.context, 1, kLongestContext);
  if (node["tools"].is_set()) model.tools = node["tools"].flag();
  if (node["images"].is_set()) model.images = node["images"].flag();
  if (node["compare"].is_set()) model.compares = node["compare"].flag();
  node["budget"].read(model.sets_budget);
  model.kv_events = read_kv_events(node["kv_events"]);
  read_replicas(node["replicas"], kDefaultPool, model);
  for (const Node& pool : node["pools"].members()) read_replicas(pool, fold_name(pool.key()), model);
  if (model.replicas.empty() && model.sources.empty())
    node.reject("the model has no replicas", "add `replicas: [http://HOST:PORT]`");
  read_replicas(node["prefill"], kPrefillPool, model, /*is_prefill=*/true);
  node["bootstrap_port"].read(model.bootstrap_port, 1, UINT16_MAX);
  node["api_key"].read(model.api_key);
  node["fallback"].read(model.fallback);
  for (const Node& alias : node["aliases"].items()) model.aliases.push_back(lower(alias.text()));
  const std::vector<std::string> apis{"chat", "responses", "messages"};
  for (const Node& api : node["apis"].items()) model.apis.push_back(apis[api.choice(apis)]);
  model.prices = read_prices(node["cost"]);
  return model;
}

}  // namespace

std::vector<Url> Model::all_replicas() const {
  std::vector<Url> all = replicas;
  all.insert(all.end(), prefill.begin(), prefill.end());
  return all;
}

bool Model::has_prefill() const { return !prefill.empty() || std::ranges::any_of(sources, &Source::is_prefill); }

bool Model::add_replica(const Url& url, std::string_view pool, bool is_prefill) {
  if (std::ranges::count(replicas, url) + std::ranges::count(prefill, url) > 0) return false;
  if (is_prefill) {
    prefill.push_back(url);
    return true;
  }
  pools.resize(replicas.size(), std::string(kDefaultPool));
  replicas.push_back(url);
  pools.emplace_back(pool);
  return true;
}

Result<bool> Model::add_replica(std::string_view text, std::string_view pool, bool is_prefill) {
  const std::string scheme = lower(text.substr(0, 4));
  const bool is_source = scheme == "dns+" || scheme == "k8s+";
  const Result<Url> url = parse_url(text.substr(is_source ? 4 : 0));
  if (!url) return url.error();
  if (!is_source) return add_replica(*url, pool, is_prefill);
  sources.push_back(
      {scheme == "dns+" ? Source::Kind::kDns : Source::Kind::kKubernetes, *url, std::string(pool), is_prefill});
  return true;
}

std::vector<std::string> pools_of(const std::vector<Model>& models) {
  std::vector<std::string> pools;
  for (const Model& model : models) {
    pools.insert(pools.end(), model.pools.begin(), model.pools.end());
    for (const Source& source : model.sources) pools.push_back(source.pool);
    if (model.has_prefill()) pools.emplace_back(kPrefillPool);
  }
  return pools;
}

std::vector<Model> read_models(const Node& list, const Families& families, const Servers& servers) {
  std::vector<Model> models;
  std::vector<std::string> names;
  for (const Node& node : list.items()) {
    const std::string& name = models.emplace_back(read_model(node, families, servers)).name;
    if (name.empty()) continue;
    if (std::ranges::count(names, name) > 0)
      node["name"].reject("this model is listed twice", "list all of its replicas in one entry");
    names.push_back(name);
  }
  for (const Node& node : list.items()) {
    const Node& fallback = node["fallback"];
    if (!fallback.is_set()) continue;
    std::vector<std::string> others = names;
    if (node["name"].is_set()) std::erase(others, node["name"].text());
    if (std::ranges::count(others, fallback.text()) == 0) {
      fallback.reject(quote(fallback.text()) + " is not another model in this file",
                      others.empty() ? "add it under `models`" : suggest(fallback.text(), others));
    }
  }
  return models;
}

}  // namespace reckon::config
