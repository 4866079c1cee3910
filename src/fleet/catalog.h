// The models that can be asked for and the replicas behind each: the configuration, plus what replicas have listed.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/ids.h"
#include "config/config.h"

namespace reckon::fleet {

// One row of a replica's /v1/models.
struct Listed {
  std::string name;
  std::string root;    // What was loaded, which the name may hide.
  std::string parent;  // Of an adapter.
  std::optional<int64_t> context;
  std::string owner;  // Which most often names the server.

  bool operator==(const Listed&) const = default;
};

std::vector<Listed> parse_listing(std::string_view body);

struct Replica {
  ReplicaId id;
  Url url;
  std::string name;  // The URL as text.
  std::vector<Listed> listed;
  std::string endpoint;  // "ip:port", for Envoy. Empty until its name has been looked up.
};

// How one kind of server wants to be asked for one model. A model's replicas need not all be of one kind.
struct Dialect {
  config::Server server;
  config::Family family;  // With its switches as this server takes them.
  std::string api_key;
};

struct Model {
  Listed facts;
  config::Family family;  // Without a name if it is unknown.
  std::vector<ReplicaId> replicas;
  std::string fallback;
  std::optional<bool> tools;
  std::optional<bool> images;
  bool sets_budget = false;  // Thinking gets a budget, on the replicas that take one.
  bool compares = true;      // The reasoning loop may ask it again. Not by default if any replica is hosted.
  config::KvEvents kv_events;
  std::map<ReplicaId, std::string> pools;
  std::map<ReplicaId, std::shared_ptr<const Dialect>> dialects;
  bool is_disaggregated = false;   // It is configured with prefill replicas, even if it has none now.
  std::vector<ReplicaId> prefill;  // These are not among `replicas`.
  size_t bootstrap_port = 0;
  std::vector<std::string> aliases;
  std::vector<std::string> apis;
  config::Prices prices;

  [[nodiscard]] const std::string& name() const { return facts.name; }
  [[nodiscard]] const Dialect& dialect_of(ReplicaId replica) const { return *dialects.at(replica); }
  [[nodiscard]] bool is_adapter() const { return !facts.parent.empty(); }
};

class Catalog {
 public:
  Catalog() = default;
  Catalog(const config::Config& config, const std::vector<Replica>& replicas);

  [[nodiscard]] const std::vector<Model>& models() const { return models_; }  // The first is what `auto` means.
  [[nodiscard]] const std::map<ReplicaId, Replica>& replicas() const { return replicas_; }

  // Only what a tenant is bound to. A replica that is `barred` is left out, but its model stays, without capacity.
  [[nodiscard]] Catalog for_tenant(const config::Tenant& tenant, const std::set<ReplicaId>& barred) const;

  [[nodiscard]] Catalog with_only(const std::vector<std::string>& names) const;

  // These give null when there is none. An adapter is also found as "base:adapter".
  [[nodiscard]] const Model* find(std::string_view name) const;
  // Of several aliases that fit, the one with the most text besides * counts.
  [[nodiscard]] const Model* find_by_alias(std::string_view name) const;
  [[nodiscard]] const Model* served_by(ReplicaId replica) const;

 private:
  struct Offer;

  void add(const config::Config& config, std::span<const Offer> offers);
  [[nodiscard]] const config::Family* family_of(const config::Config& config, const Offer& offer) const;

  std::vector<Model> models_;
  std::map<ReplicaId, Replica> replicas_;
};

}  // namespace reckon::fleet
