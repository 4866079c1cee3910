#include "config/rollouts.h"

#include "base/hash.h"
#include "base/text.h"
#include "config/yaml.h"

namespace reckon::config {
namespace {

constexpr size_t kMostRollouts = 16;

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

template <class Map>
std::string key_in(const Node& node, const Map& map) {
  if (map.empty()) node.reject("there are no prompts", "list them under `prompts`");
  return keys_of(map)[node.choice(keys_of(map))];
}

Rollout read_rollout(const Node& node, const Prompts& prompts) {
  node.allow({"name", "weight", "prompt", "version", "pool", "policy", "rollback"});
  Rollout rollout{node.require("name", "add a name").text()};
  node.require("weight", "add the canary's share of conversations, from 0 to 1").read(rollout.weight, 0, 1);
  if (std::ranges::count_if(std::array{"prompt", "pool", "policy"},
                            [&](const char* key) { return node[key].is_set(); }) != 1) {
    node.reject("a rollout tries one thing", "give one of `prompt`, `pool` and `policy`");
  }
  if (node["prompt"].is_set()) {
    rollout.prompt = key_in(node["prompt"], prompts);
    rollout.version = key_in(node.require("version", "name the version to try"), prompts.at(rollout.prompt).versions);
  }
  if (node["pool"].is_set()) rollout.pool = {node["pool"].text(), node["pool"].place()};
  if (node["policy"].is_set()) rollout.policy = read_policy(node["policy"]);
  if (const Node& rollback = node["rollback"]; rollback.is_text()) {
    rollout.rolls_back = rollback.flag();
  } else {
    rollback.allow({"errors", "latency", "hit_rate", "min_requests"});
    rollback["errors"].read(rollout.more_errors, 0, 1);
    rollback["latency"].read(rollout.slower, 1, 1000);
    rollback["hit_rate"].read(rollout.fewer_hits, 0, 1);
    rollback["min_requests"].read(rollout.min_requests, 5, 1000);
  }
  const std::string tried = concat(rollout.prompt, '\n', rollout.version, '\n', rollout.pool.name, '\n',
                                   node["policy"].is_set() ? node["policy"].text() : "", '\n', rollout.weight);
  rollout.key = concat("rollout/", rollout.name, "/", hex(hash64(tried)));
  return rollout;
}

}  // namespace

std::vector<std::string> names_of(const Prompts& prompts) { return keys_of(prompts); }

Prompts read_prompts(const Node& list) {
  Prompts prompts;
  for (const Node& node : list.items()) {
    node.allow({"name", "versions", "current"});
    const auto [entry, is_new] =
        prompts.try_emplace(fold_name(node.require("name", "add a name for rules to refer to").text()));
    if (!is_new) node["name"].reject("this name is used twice", "put its texts under one `versions`");
    Prompt& prompt = entry->second;
    for (const Node& version : node["versions"].members()) prompt.versions[version.key()] = version.text();
    if (prompt.versions.empty()) node.reject("it has no versions", "add `versions: {v1: the text}`");
    prompt.current = key_in(node.require("current", "name the version in use"), prompt.versions);
  }
  return prompts;
}

std::vector<Rollout> read_rollouts(const Node& list, const Prompts& prompts) {
  std::vector<Rollout> rollouts;
  for (const Node& node : list.items()) {
    Rollout rollout = read_rollout(node, prompts);
    if (std::ranges::count(rollouts, rollout.name, &Rollout::name) > 0)
      node["name"].reject("this name is used twice", "change one");
    if (rollouts.size() == kMostRollouts)
      node.reject(concat("there are over ", kMostRollouts, " rollouts"), "finish some first");
    rollouts.push_back(std::move(rollout));
  }
  return rollouts;
}

}  // namespace reckon::config
