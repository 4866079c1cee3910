#include "router/inspection.h"

namespace reckon::router {
namespace {

using classify::Scan;

// Background work that has waited this long is dropped, since it holds back the request's audit record.
constexpr Duration kLongestWatch = 5s;

}  // namespace

Inspection::Inspection(const Snapshot& snapshot, config::Guards guards, TenantId tenant, const Payload& payload,
                       Instant now, bool is_awaited)
    : classifier_(snapshot.models.classifier) {
  Scan::Terms terms{tenant, guards.flag_budget, encoder::Urgency::kBackground, now + kLongestWatch};
  if (is_awaited) {
    deadline_ = now + guards.deadline;
    terms = {tenant, guards.budget, encoder::Urgency::kPatient, *deadline_};
  }
  scan_ = std::make_shared<Scan>(*classifier_, snapshot.models.scans, terms);
  const auto& remembered = snapshot.models.scans->remembered;
  api::Passages passages = payload.passages();
  for (const api::Passage& passage : passages.all) {
    Scan::Key key = remembered.key(tenant, "");
    for (const api::Strand& strand : passage.strands) key = remembered.extend(key, strand.raw);
    scan_->add(key, [&] { return passage.text(); });
    shared_->roles.push_back(passage.role);
  }
  shared_->guards = std::move(guards);
  shared_->limits = snapshot.config.limits;
  if (is_awaited) shared_->passages = std::move(passages);
}

Inspection::~Inspection() {
  if (is_awaited()) scan_->cancel();
}

void Inspection::watch(std::shared_ptr<Account> account) {
  scan_->start([shared = shared_, account = std::move(account)](const Scan::Results& results) {
    account->take_guards(policy::summarize(shared->guards, shared->roles, results));
  });
}

Inspection::Verdict Inspection::judge(const Shared& shared, const Payload& payload, const Scan::Results& results,
                                      policy::Placeholders placeholders) {
  Verdict verdict{policy::summarize(shared.guards, shared.roles, results)};
  if (shared.guards.strongest() <= config::Action::kFlag) return verdict;
  policy::Ruling ruling = policy::enforce(shared.guards, payload.bytes(), shared.passages, results, placeholders);
  verdict.record.effect = std::max(verdict.record.effect, ruling.effect);
  verdict.refusal = std::move(ruling.refusal);
  if (ruling.body) {
    verdict.payload = payload.with_bytes(std::move(*ruling.body));
    verdict.refusal = verdict.payload->read(shared.limits);
  }
  verdict.originals = std::make_shared<api::Originals>(placeholders.take());
  return verdict;
}

void Inspection::enforce(std::shared_ptr<Payload> payload, policy::Placeholders placeholders,
                         std::function<void()> wake) {
  scan_->start([shared = shared_, payload = std::move(payload), placeholders = std::move(placeholders),
                wake = std::move(wake)](const Scan::Results& results) mutable {
    Verdict verdict = judge(*shared, *payload, results, std::move(placeholders));
    {
      const std::lock_guard lock(shared->mutex);
      shared->verdict = std::move(verdict);
    }
    wake();
  });
}

std::variant<Inspection::Verdict, Instant> Inspection::check(Instant now) {
  const std::lock_guard lock(shared_->mutex);
  if (shared_->verdict) return std::move(*shared_->verdict);
  if (now < *deadline_) return *deadline_;
  return Verdict{{GuardEffect::kUnavailable}, policy::guard_unavailable()};
}

}  // namespace reckon::router
