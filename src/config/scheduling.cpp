#include "config/scheduling.h"

#include "config/yaml.h"

namespace reckon::config {

Policy read_policy(const Node& node) {
  return static_cast<Policy>(node.choice({"auto", "least-load", "round-robin", "session", "prefix-hash"}));
}

Scheduling read_scheduling(const Node& node) {
  node.allow({"policy", "max_in_flight", "queue", "queue_wait", "hold", "ttft_target", "token_target", "warm_up",
              "poll", "cache_tokens", "balance", "routers"});
  Scheduling scheduling;
  if (node["policy"].is_set()) scheduling.policy = read_policy(node["policy"]);
  node["max_in_flight"].read(scheduling.max_in_flight, 1, kMany);
  node["queue"].read(scheduling.queue, 0, kMany);
  node["queue_wait"].read(scheduling.queue_wait);
  for (const auto& [key, time] : {std::pair{"hold", &scheduling.hold}, {"warm_up", &scheduling.warm_up}}) {
    const bool is_none =
        node[key].is_text() && (node[key].text() == "0" || node[key].text() == "0s" || node[key].text() == "off");
    is_none ? static_cast<void>(*time = 1ns) : node[key].read(*time);
  }
  node["ttft_target"].read(scheduling.ttft_target);
  node["token_target"].read(scheduling.token_target);
  node["poll"].read(scheduling.poll);
  node["cache_tokens"].read(scheduling.cache_tokens, 1024, kMany);
  node["balance"].read(scheduling.balance, 1, 100);
  node["routers"].read(scheduling.routers, 1, 1024);
  return scheduling;
}

}  // namespace reckon::config
