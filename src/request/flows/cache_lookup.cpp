#include "request/flows/cache_lookup.h"

#include "base/crypto.h"
#include "request/awaited.h"
#include "request/steps/read.h"

namespace reckon::request {
namespace {

// An entry's id is in the audit log, where an unkeyed hash would confirm a guessed prompt. Routers that share entries
// must agree on ids, so they have only the configured secret.
std::string_view secret_for_ids(const config::Config& config) {
  static const std::string own = random_hex(16);
  return config.shared.address ? config.tenancy.secret : own;
}

}  // namespace

CacheLookup::CacheLookup(Request& request, const CallSpec& spec)
    : request_(request), settings_(request.config().cache), model_(spec.plan.model()), most_age_(settings_.ttl) {
  request.decision.cache.result = "miss";
  read_cache_control();
  const api::Api api = request.route().api;
  // A client that went on from the replayed response would be given another request's masked values.
  const bool may_go_on_masked =
      request.masked && api == api::Api::kResponses && !request.body->root()["store"].is_false();
  // Anthropic signs its thinking, and a stream cannot be rebuilt with that signature.
  const bool is_signed =
      api == api::Api::kMessages && request.body->view().streams &&
      std::ranges::any_of(model_.replicas, [&](ReplicaId id) { return model_.dialect_of(id).server.is_hosted; });
  if (!cache::is_cacheable(*request.body, settings_) || may_go_on_masked || is_signed) may_read_ = may_store_ = false;
}

void CacheLookup::read_cache_control() {
  for (const net::Header& header : request_.head().headers) {
    if (!same_ignoring_case(header.name, "cache-control")) continue;
    for (const std::string_view given : split(header.value, ',')) {
      constexpr std::string_view kMaxAge = "max-age=";
      const std::string directive = lower(trim(given));
      if (directive == "no-cache" || directive == "no-store") may_read_ = false;
      if (directive == "no-store") may_store_ = false;
      if (directive.starts_with(kMaxAge))
        most_age_ =
            std::min<Duration>(most_age_, parse_number<uint32_t>(directive.substr(kMaxAge.size())).value_or(0) * 1s);
    }
  }
}

std::string CacheLookup::context() const {
  const net::Head& head = request_.head();
  json::Writer out;
  out.begin_array().value(request_.decision.tenant_name).value(request_.admission->cache_scope().salt);
  out.value(model_.name()).value(head.target).value(head.get("anthropic-beta"));
  out.value(request_.reasoning->label())
      .value(request_.reasoning->in_loop() != nullptr ? 0 : request_.reasoning->edit().budget);
  if (request_.tools) out.value(request_.tools->list().bytes());
  if (settings_.mode == config::CacheMode::kSimilar) out.value(request_.config().embedder);
  // Without tenants it is the replica that checks a key, and a hit must not get around that.
  if (!request_.admission->has_tenant()) out.value(head.get("authorization")).value(head.get("x-api-key"));
  return out.end_array().take();
}

net::Task<> CacheLookup::run() {
  if (!may_store_) co_return;
  const std::function<void()> hash = [&] {
    key_ = cache::key_of(*request_.body, settings_, context(), secret_for_ids(request_.config()));
  };
  co_await run_by_size(request_, request_.body->size(), hash);
  if (may_read_ && !find_equal() && !request_.decision.shadow) co_await wait_for_equal();
  if (!is_hit_ && !key_.partition.empty()) co_await find_rewording();
  if (is_hit_) ticket_.reset();
  if (!is_hit_) request_.decision.cache.entry = key_.id;
}

bool CacheLookup::find_equal() {
  cache::EntryPtr found = request_.router.cache.find(key_.id);
  if (!found || found->stored <= request_.arrival.wall_time - most_age_) return false;
  match_.entry = std::move(found);
  note_hit("hit");
  return true;
}

// If the first request's client leaves, one of the others takes its place. If its reply cannot be stored, they all
// make their own calls at once.
net::Task<> CacheLookup::wait_for_equal() {
  const Instant deadline = request_.executor.now() + settings_.wait;
  for (bool goes_on = true; goes_on;) {
    Awaited<bool> ending(request_);
    ticket_.emplace(request_.router.cache_calls, key_.id, ending.receiver());
    if (ticket_->leads()) {
      find_equal();  // It may have been stored since the first look.
      co_return;
    }
    const std::optional<bool> was_abandoned = co_await ending.until(deadline);
    ticket_.reset();
    goes_on = !find_equal() && was_abandoned == true;
  }
}

net::Task<> CacheLookup::find_rewording() {
  const analysis::Models& models = request_.snapshot->models;
  const Instant deadline = request_.executor.now() + settings_.deadline;
  Awaited<cache::Match> found(request_);
  cache::find_similar(
      *models.embedder, models.verifier,
      {request_.owner, key_.question, may_read_ ? request_.router.cache.neighbours(key_.partition) : nullptr,
       request_.arrival.wall_time - most_age_, deadline},
      found.receiver());
  std::optional<cache::Match> match = co_await found.until(deadline);
  if (match) match_ = std::move(*match);
  if (!match_.entry) co_return;

  request_.decision.cache.score = match_.score;
  if (match_.score < settings_.threshold) co_return;
  const cache::Checks::Verdict verdict = request_.router.cache_checks.verdict(request_.decision.tenant, settings_);
  is_checked_ = model_.compares && Random(request_.arrival.random ^ hash64("cache")).unit() < verdict.rate;
  if (match_.score >= verdict.threshold) note_hit("similar");
}

void CacheLookup::note_hit(std::string_view result) {
  is_hit_ = true;
  request_.decision.cache.result = result;
  request_.decision.cache.entry = match_.entry->id;
}

void CacheLookup::finish(std::string whole) {
  const Decision& decision = request_.decision;
  const bool is_own_models = decision.call().model == model_.name() && !decision.call().fell_back;
  if (!whole.empty() && is_own_models && !is_hit_ && !request_.admission->was_forgotten()) {
    const WallTime now = request_.arrival.wall_time +
                         std::chrono::duration_cast<WallTime::duration>(request_.executor.now() - request_.arrived);
    cache::Entry entry{key_.id, decision.tenant, now, std::move(whole)};
    if (!match_.embedding.empty()) {
      entry.partition = key_.partition;
      entry.question = key_.question;
      entry.embedding = match_.embedding;
    }
    request_.router.cache.put(std::make_shared<cache::Entry>(std::move(entry)));
  }
  if (ticket_) ticket_->note_reply();
  ticket_.reset();
}

}  // namespace reckon::request
