// The settings of the response cache and of tool selection. docs/cache.md and docs/tools.md explain them.
#pragma once

#include <array>
#include <optional>

#include "base/limits.h"
#include "config/yaml.h"

namespace reckon::config {

enum class CacheMode : uint8_t { kOff, kExact, kSimilar };

constexpr std::array<std::string_view, 3> kCacheModeNames{"off", "exact", "similar"};

struct Cache {
  CacheMode mode = CacheMode::kOff;
  Duration ttl = 1h;
  size_t size = 256 * kMiB;
  size_t tenant_size = 256 * kMiB;
  Duration wait = 30s;  // For an equal request that is under way.
  std::optional<double> max_temperature;

  // The rest is for similar hits.
  double threshold = 0.75;
  double max_wrong = 0.01;
  double check = 0.05;
  Duration deadline = 250ms;
  std::string verifier = "cross-encoder/nli-MiniLM2-L6-H768";
};

struct Tools {
  size_t select = 0;  // 0: every list is sent whole.
  bool always = false;
  Duration deadline = 5s;
};

// Both throw a Failure. The caller resolves `cache.verifier`, which may be a folder.
Cache read_cache(const Node& node);
Tools read_tools(const Node& node);

}  // namespace reckon::config
