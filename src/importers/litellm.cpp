#include <map>

#include "base/address.h"
#include "base/crypto.h"
#include "importers/conversion.h"

namespace reckon::importers {
namespace {

// Those that speak one of Reckon's APIs, with a key in a header.
struct Provider {
  std::string_view name;
  std::string_view url{};           // If the entry has no api_base. The rest of the row is for this URL.
  std::string_view key_variable{};  // Where LiteLLM looks if the entry has no api_key.
  std::string_view apis{};          // With commas. Empty: all.
  std::string_view server{};        // If Reckon would not detect it.
};

constexpr Provider kProviders[] = {
    {"hosted_vllm"},
    {"vllm"},
    {"openai_like"},
    {"custom_openai"},
    {"litellm_proxy"},
    {"lm_studio"},
    {"ollama", "http://localhost:11434"},
    {"ollama_chat", "http://localhost:11434"},
    {"openai", "https://api.openai.com", "OPENAI_API_KEY", "chat,responses"},
    {"anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "messages"},
    {"deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", "chat"},
    {"moonshot", "https://api.moonshot.ai", "MOONSHOT_API_KEY", "chat"},
    {"groq", "https://api.groq.com/openai", "GROQ_API_KEY", "chat", "openai"},
    {"openrouter", "https://openrouter.ai/api", "OPENROUTER_API_KEY", "chat", "openai"},
    {"together_ai", "https://api.together.xyz", "TOGETHERAI_API_KEY", "chat", "openai"},
};

// The provider's name, and the model's.
std::pair<std::string, std::string> split_model(const std::string& model, bool has_url) {
  if (const size_t slash = model.find('/'); slash != std::string::npos)
    return {model.substr(0, slash), model.substr(slash + 1)};
  if (model.starts_with("claude")) return {"anthropic", model};
  const bool is_openais =
      model.starts_with("gpt") || model.starts_with("text-") || (model[0] == 'o' && is_digit(model[1]));
  return {is_openais || has_url ? "openai" : model, model};
}

class LiteLlm {
 public:
  LiteLlm(const Node& root, Conversion& conversion) : root_(root), in_(conversion), out_(conversion.out) {}

  void run() {
    for (const Node& entry : root_["model_list"].items()) add_deployment(entry);
    for (const Node& alias : root_["router_settings"]["model_group_alias"].members()) add_group_alias(alias);
    for (const auto& [group, name] : models_by_group_) {
      if (group != name && in_.has_model(group))
        in_.note(root_["model_list"], concat(quote(group), " stood for ", quote(name),
                                             ", but is also a model's own name, which comes first"));
    }
    for (const std::string_view section : {"litellm_settings", "router_settings"}) read_routing(root_[section]);
    read_access(root_["general_settings"]);
  }

 private:
  std::string value(const Node& node) {
    constexpr std::string_view kVariable = "os.environ/";
    const std::string text = in_.text(node);
    return text.starts_with(kVariable) ? concat("${", text.substr(kVariable.size()), '}') : text;
  }

  void add_deployment(const Node& entry) {
    const Node& settings = entry["litellm_params"];
    const std::string group = in_.text(entry["model_name"]);
    const std::string given_url = value(settings["api_base"]);
    const auto [provider_name, name] = split_model(in_.text(settings["model"]), !given_url.empty());
    const auto* provider = std::ranges::find(kProviders, provider_name, &Provider::name);
    if (provider == std::end(kProviders))
      return in_.leave_out(entry,
                           concat("Reckon cannot call the provider ", quote(provider_name), " of ", quote(group)));
    const std::string url = given_url.empty() ? std::string(provider->url) : given_url;
    if (name.empty() || (!url.starts_with("${") && !parse_url(url)))
      return in_.leave_out(entry, quote(group) + " has no model, or no api_base that is a URL");

    const bool is_wildcard = name.find('*') != std::string::npos;
    const bool is_new = is_wildcard || !in_.has_model(name);
    YAML::Node model = in_.model(is_wildcard ? "" : name);
    const bool is_providers_own = given_url.empty() || (!provider->url.empty() && url.starts_with(provider->url));
    std::string key = value(settings["api_key"]);
    if (key.empty() && is_providers_own && !provider->key_variable.empty())
      key = concat("${", provider->key_variable, '}');
    if (!is_new && key != std::as_const(model)["api_key"].as<std::string>(""))
      return in_.leave_out(entry, concat("all replicas of ", quote(name), " get one key, and this one has another"));
    add_once(model["replicas"], url);
    if (!key.empty()) model["api_key"] = key;
    if (is_new && (is_providers_own || provider->name == "anthropic")) describe_provider(*provider, model);
    for (const Node* facts : {&settings, &entry["model_info"]}) read_facts(*facts, model);
    if (is_wildcard) return in_.note(entry, "Reckon serves the models that this provider lists, under their own names");
    name_group(entry, group, name);
  }

  static void describe_provider(const Provider& provider, YAML::Node model) {
    for (const std::string_view api : split(provider.apis, ',')) {
      if (!api.empty()) add_once(model["apis"], std::string(api));
    }
    if (!provider.server.empty()) model["server"] = std::string(provider.server);
  }

  void name_group(const Node& place, const std::string& group, const std::string& name) {
    const std::string& first = models_by_group_.try_emplace(group, name).first->second;
    if (first != name) return in_.note(place, concat(quote(group), " stands only for its first model, ", quote(first)));
    if (group != name && !group.empty()) add_once(in_.model(name)["aliases"], group);
  }

  void read_facts(const Node& facts, YAML::Node model) {
    for (const auto& [theirs, ours] : {std::pair{"input_cost_per_token", "input"},
                                       {"cache_read_input_token_cost", "cached"},
                                       {"output_cost_per_token", "output"}}) {
      if (const auto price = in_.number(facts[theirs])) model["cost"][ours] = decimal(*price * 1e6);
    }
    if (const auto context = in_.number(facts["max_input_tokens"])) model["context"] = decimal(*context);
    if (const auto tools = in_.flag(facts["supports_function_calling"])) model["tools"] = *tools;
    if (const auto images = in_.flag(facts["supports_vision"])) model["images"] = *images;
  }

  void add_group_alias(const Node& alias) {
    const auto known = models_by_group_.find((alias.is_text() ? alias : alias["model"]).text());
    if (known != models_by_group_.end()) name_group(in_.take(alias), alias.key(), known->second);
  }

  // Reckon has one fallback for a model, which may have its own.
  void add_fallback(const Node& rule) {
    const auto from = models_by_group_.find(rule.key());
    const auto to = rule.items().empty() ? models_by_group_.end() : models_by_group_.find(rule.items()[0].text());
    if (from == models_by_group_.end() || to == models_by_group_.end() || from->second == to->second) return;
    in_.model(from->second)["fallback"] = to->second;
    in_.take(rule.items()[0]);
  }

  void read_routing(const Node& settings) {
    for (const Node& rules : settings["fallbacks"].items()) {
      for (const Node& rule : rules.members()) add_fallback(rule);
    }
    if (const auto retries = in_.number(settings["num_retries"]))
      out_["retries"]["attempts"] = decimal(std::clamp(*retries + 1, 1.0, 16.0));
    if (const auto failures = in_.number(settings["allowed_fails"]))
      out_["health"]["failures"] = decimal(*failures + 1);
    if (const auto time = in_.number(settings["cooldown_time"]); time > 0)
      out_["health"]["ejection"] = decimal(*time) + "s";
    for (const std::string_view name : {"request_timeout", "timeout"}) {
      if (const auto time = in_.number(settings[name]); time > 0) out_["timeouts"]["reply"] = decimal(*time) + "s";
    }
    if (settings["routing_strategy"].is_set())
      in_.leave_out(settings["routing_strategy"], "Reckon routes by cache and load");
    if (!settings["redis_host"].is_set()) return;
    const std::string port = value(settings["redis_port"]);
    out_["valkey"]["address"] = concat(value(settings["redis_host"]), ':', port.empty() ? "6379" : port);
    if (settings["redis_password"].is_set()) out_["valkey"]["password"] = value(settings["redis_password"]);
  }

  // With a master key, LiteLLM lets nobody in without a key, and nor must Reckon.
  void read_access(const Node& settings) {
    if (settings["database_url"].is_set()) {
      out_["database"] = value(settings["database_url"]);
      in_.note(settings["database_url"],
               "Reckon makes tables of its own there, and does not read LiteLLM's keys, teams or spend");
    }
    if (!settings["master_key"].is_set()) return;
    YAML::Node tenant;
    tenant["name"] = "default";
    tenant["api_keys"].push_back(value(settings["master_key"]));
    out_["tenants"].push_back(tenant);
    YAML::Node token;
    token["name"] = "master";
    token["token"] = value(settings["master_key"]);
    token["scope"] = "operate";
    out_["admin"]["tokens"].push_back(token);
    out_["secret"] = random_hex(32);
    in_.note(settings["master_key"],
             "it is now the tenant `default`'s key and the admin token; keep the new `secret` private too");
  }

  const Node& root_;
  Conversion& in_;
  YAML::Node& out_;
  std::map<std::string, std::string> models_by_group_;  // LiteLLM's model_name is a group of deployments.
};

}  // namespace

void import_litellm(const Node& root, Conversion& conversion) { LiteLlm(root, conversion).run(); }

}  // namespace reckon::importers
