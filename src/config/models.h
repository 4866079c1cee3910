// The models and their replicas.
#pragma once

#include <optional>

#include "base/address.h"
#include "config/families.h"

namespace reckon::config {

constexpr std::string_view kAutoModel = "auto";
constexpr std::string_view kDefaultPool = "default";
constexpr std::string_view kPrefillPool = "prefill";  // What tenants call a model's prefill replicas.

struct KvEvents {
  bool is_on = true;
  uint16_t port = 0;  // 0: each replica is asked for its own.
  uint16_t replay_port = 0;
};

// Replicas that are looked up and not listed: dns+http://name:8000, or k8s+http://service.namespace:8000.
struct Source {
  enum class Kind : uint8_t { kDns, kKubernetes };

  Kind kind;
  Url url;
  std::string pool;
  bool is_prefill = false;

  [[nodiscard]] std::string text() const { return (kind == Kind::kDns ? "dns+" : "k8s+") + url.text(); }
};

// For a million tokens, in any one currency.
struct Prices {
  double input = 0;
  double cached = 0;
  double output = 0;
};

struct Model {
  std::string name;    // Empty: whatever the replicas say that they serve.
  std::string family;  // Empty: detected from the name.
  std::vector<Url> replicas;
  std::vector<std::string> pools;  // Of each replica, as far as it goes.
  std::vector<Source> sources;
  std::string api_key;
  std::string fallback;
  std::string server;  // Empty: detected.
  size_t context = 0;  // In tokens. 0: as the replicas say.
  std::optional<bool> tools;
  std::optional<bool> images;
  bool sets_budget = false;
  std::optional<bool> compares;  // Unset: yes, unless it is hosted.
  KvEvents kv_events;
  std::vector<Url> prefill;          // Replicas that only read prompts, for the others to decode.
  size_t bootstrap_port = 8998;      // Of those, on SGLang.
  std::vector<std::string> aliases;  // In lower case.
  std::vector<std::string> apis;     // Those that its replicas speak. Empty: all.
  Prices prices;

  [[nodiscard]] std::vector<Url> all_replicas() const;
  [[nodiscard]] bool has_prefill() const;

  // False if it is there already.
  Result<bool> add_replica(std::string_view text, std::string_view pool, bool is_prefill = false);
  bool add_replica(const Url& url, std::string_view pool, bool is_prefill = false);
};

std::vector<std::string> pools_of(const std::vector<Model>& models);

std::vector<Model> read_models(const Node& list, const Families& families,
                               const Servers& servers);  // Throws a Failure.

}  // namespace reckon::config
