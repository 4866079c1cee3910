#include "admin/actions.h"

#include <set>

#include "base/crypto.h"
#include "request/dry_run.h"

namespace reckon::admin {
namespace {

using net::Task;

constexpr Duration kLongestWait = 30s;

fleet::Replica replica_of(const ActionContext& context) {
  const auto snapshot = context.router.snapshot();
  const Result<Url> url = parse_url(context.target);
  for (const auto& [id, replica] : snapshot->catalog.replicas()) {
    if (url && replica.url == *url) return replica;
  }
  fail(Fault::kNotFound, "there is no replica " + quote(context.target), "",
       "name one by its URL, as the fleet view gives it");
}

config::Rollout rollout_of(const ActionContext& context) {
  const auto snapshot = context.router.snapshot();
  const auto found = std::ranges::find(snapshot->config.rollouts, context.target, &config::Rollout::name);
  if (found == snapshot->config.rollouts.end())
    fail(Fault::kNotFound, "there is no rollout " + quote(context.target), "", "name one of the rollouts view");
  return *found;
}

// The override takes effect at once. The operator's answer waits for the disk, and nothing else does.
Task<> set_override(const ActionContext& context, std::vector<std::string> keys, std::string value) {
  store::OperatorOverrides& overrides = context.router.overrides;
  const uint64_t revision = overrides.set(keys, value);
  const Instant deadline = Clock::now() + kLongestWait;
  while (overrides.saving(revision).is_pending && Clock::now() < deadline) co_await net::sleep(context.loop, 2ms);
  const store::OperatorOverrides::Saving saving = overrides.saving(revision);
  if (!saving.is_pending && !saving.error) co_return;
  fail(Fault::kSystem, "the order is obeyed, but is not saved, so a restart would undo it",
       saving.error ? concat(saving.error->what, ": ", saving.error->cause)
                    : concat("the disk has not answered in ", kLongestWait / 1s, " s"),
       "let Reckon write to the `state` file and its folder; it keeps trying");
}

Task<> forget(const ActionContext& context) {
  const auto snapshot = context.router.snapshot();
  const config::Tenant* tenant = snapshot->config.tenancy.named(context.target);
  if (snapshot->config.tenancy.tenants.empty())
    fail(Fault::kNotFound, "there is no tenant to forget", "without `tenants`, requests have no cache salt to replace",
         "configure tenants, or empty the replicas' caches with reset-cache");
  if (tenant == nullptr)
    fail(Fault::kNotFound, "there is no tenant " + quote(context.target), "", "name one of the tenants view");
  Task<> giving =
      set_override(context, {"epoch/" + tenant->cache_owner(), "epoch/tenant/" + tenant->name}, random_hex(16));
  co_await giving;
  context.out.field("note",
                    "Its cached blocks can no longer be hit, but stay in replicas' memory until they are evicted or "
                    "reset. Stored responses stay until a replica restarts.");
}

Task<> close(const ActionContext& context, std::string admin_state) {
  return set_override(context, {"replica/" + replica_of(context).name}, std::move(admin_state));
}

Task<> reset_cache(const ActionContext& context) {
  const fleet::Replica replica = replica_of(context);
  const auto snapshot = context.router.snapshot();
  const fleet::Model* model = snapshot->catalog.served_by(replica.id);
  net::FetchRequest wanted{
      replica.url, snapshot->replica_tls, "POST", "/reset_prefix_cache", {"content-type", "application/json"},
      "{}",        kLongestWait};
  const std::string key = model != nullptr ? model->dialect_of(replica.id).api_key : "";
  if (!key.empty()) wanted.headers.add("authorization", "Bearer " + key);
  net::ConnectionPool pool(context.loop);
  net::FetchResult reply = co_await net::fetch(pool, wanted);
  wanted.path = "/flush_cache";
  if (reply.status == 404) reply = co_await net::fetch(pool, wanted);
  const auto document = json::Document::parse(reply.body);
  if (reply.status != 200 || (document && document->root()["success"].is_false())) {
    fail(Fault::kUpstream, "the replica did not reset its cache", reply.problem(),
         "drain it first; vLLM also needs VLLM_SERVER_DEV_MODE=1, or else a restart");
  }
  context.router.dispatcher.with([&](schedule::Scheduler& scheduler) { scheduler.clear_index(replica.id); });
}

Task<> uncache(const ActionContext& context) {
  if (!context.router.cache.remove(context.target))
    fail(Fault::kNotFound, "the response cache has no entry " + quote(context.target), "it may have expired",
         "name one as the header x-reckon-cache-entry gives it");
  co_return;
}

Task<> served(const ActionContext& context) {
  const std::string path = context.router.snapshot()->config.audit.path;
  if (audit::files_of(path).empty())
    fail(Fault::kBadInput, "there is no audit log to look in", "", "set audit.path to a file");
  const audit::Query query{context.request["since"].string(), context.request["until"].string(),
                           parse_url(context.target).or_throw().text()};
  for (const std::string& time : {query.since, query.until}) {
    if (!time.empty() && !audit::is_time(time))
      fail(Fault::kBadInput, quote(time) + " is not a time", "",
           "write it in UTC, like 2026-03-04 or 2026-03-04T10:15");
  }
  std::set<std::string> tenants;
  const std::function<void()> search = [&] {
    audit::for_each_line(audit::files_of(path),
                         [&](std::string_view line, const std::string& /*file*/, size_t /*number*/) {
                           const auto record = json::Document::parse(line);
                           if (record && record->root()["tenant"].exists() && query.matches(record->root()))
                             tenants.insert(record->root()["tenant"].string());
                           return true;
                         });
  };
  co_await context.loop.offload(search);
  context.out.array("tenants", tenants);
}

Task<> set_weight(const ActionContext& context, std::optional<double> weight, std::string why) {
  const config::Rollout rollout = rollout_of(context);
  if (!(weight >= 0 && weight <= 1))
    fail(Fault::kBadInput, "the weight is missing or out of range", "", "give one from 0 to 1");
  if (weight > 0) context.router.canary_analysis.restart(rollout);
  Task<> giving = set_override(context, {rollout.key}, concat(*weight, why));
  co_await giving;
  context.out.field("weight", *weight);
}

Task<> explain(const ActionContext& context) {
  if (const json::Value price = context.request["price"];
      price.is_set() && !(price.number() >= 0 && price.number() <= 1000))
    fail(Fault::kBadInput, "the price is out of range", "", "give a number from 0 to 1000");
  const json::Value model = context.request["model"];
  const request::DryRunInput input{
      .head = {.method = "POST", .target = "/v1/chat/completions"},
      .body = request::chat_request(context.target, model.is_string() ? model.string() : "auto"),
      .terms = {context.request["tenant"].string(), context.request["price"].number()},
      .patience = kLongestWait};
  request::LoopExecutor executor(context.loop);
  const std::string explanation = co_await request::explain(context.router, executor, input);
  context.out.key("explanation").raw(explanation);
}

constexpr Action kActions[] = {
    {"forget", "Give a tenant a new cache salt, and drop what Reckon remembers of its prompts and replies", true,
     forget},
    {"drain", "Stop new requests to a replica, except those for responses that it stores", true,
     [](const ActionContext& c) { return close(c, "drained"); }},
    {"quarantine", "Stop all new requests to a replica; open streams finish", true,
     [](const ActionContext& c) { return close(c, "quarantined"); }},
    {"restore", "End a replica's drain or quarantine", true, [](const ActionContext& c) { return close(c, ""); }},
    {"reset-cache", "Tell a replica to empty its prefix cache", true, reset_cache},
    {"uncache", "Remove one entry from the response cache", true, uncache},
    {"served", "List the tenants that a replica served, between `since` and `until`", false, served},
    {"rollback", "Set a rollout's weight to 0", true,
     [](const ActionContext& c) { return set_weight(c, 0, " operator"); }},
    {"promote", "Set a rollout's weight to 1", true, [](const ActionContext& c) { return set_weight(c, 1, ""); }},
    {"weight", "Set a rollout's `weight`", true,
     [](const ActionContext& c) { return set_weight(c, c.request["weight"].number(), ""); }},
    {"explain", "Dry-run a message, optionally for a `tenant`, `model` and `price`", false, explain},
};

}  // namespace

std::span<const Action> admin_actions() { return kActions; }

}  // namespace reckon::admin
