#include "config/cache.h"

namespace reckon::config {

Cache read_cache(const Node& node) {
  node.allow({"mode", "ttl", "size", "tenant_size", "wait", "max_temperature", "threshold", "max_wrong", "check",
              "deadline", "verifier"});
  Cache cache;
  if (node["mode"].is_set()) {
    // Programs that write YAML 1.1 turn `off` into `false`.
    constexpr CacheMode kModes[] = {CacheMode::kOff, CacheMode::kOff, CacheMode::kExact, CacheMode::kSimilar};
    cache.mode = kModes[node["mode"].choice({"off", "false", "exact", "similar"})];
  }
  node["ttl"].read(cache.ttl);
  node["size"].read_bytes(cache.size, kKiB, 1024 * kGiB);
  cache.tenant_size = cache.size;
  node["tenant_size"].read_bytes(cache.tenant_size, kKiB, 1024 * kGiB);
  node["wait"].read(cache.wait);
  if (node["max_temperature"].is_set()) node["max_temperature"].read(cache.max_temperature.emplace(), 0, 100);
  node["threshold"].read(cache.threshold, 0, 1);
  node["max_wrong"].read(cache.max_wrong, 0, 1);
  node["check"].read(cache.check, 0, 1);
  node["deadline"].read(cache.deadline);
  return cache;
}

Tools read_tools(const Node& node) {
  node.allow({"select", "always", "deadline"});
  Tools tools;
  node["select"].read(tools.select, 0, 4096);
  node["always"].read(tools.always);
  node["deadline"].read(tools.deadline);
  return tools;
}

}  // namespace reckon::config
