#include "router/inspection.h"

#include "base/text.h"

namespace reckon::router {
namespace {

using classify::Scan;

// Background work that has waited this long is dropped, since it holds back the request's audit record.
constexpr Duration kLongestWatch = 5s;

// The encoder takes random ids for personal data, and each new one would cost it a pass.
Scan::Kind scan_kind_of(const api::Passage& passage) {
  if (!passage.is_metadata) return Scan::Kind::kPrompt;
  const api::Strand& value = passage.strands.back();
  const std::string_view raw = value.raw;
  const bool is_id = !value.is_json && raw.find(' ') == std::string_view::npos && std::ranges::any_of(raw, is_digit);
  return is_id ? Scan::Kind::kId : Scan::Kind::kMetadata;
}

}  // namespace

Inspection::Inspection(const Snapshot& snapshot, SaltedTenant tenant, const Payload& payload, Instant now,
                       const std::function<void()>& wake)
    : classifier_(snapshot.models.classifier), tenant_(tenant.tenant), passages_(payload.passages()) {
  const config::Guards& guards = snapshot.config.guards;
  Scan::Terms terms{tenant, guards.flag_budget, encoder::Urgency::kBackground, now + kLongestWatch};
  if (wake) {
    secret_ = snapshot.config.tenancy.secret;
    deadline_ = now + guards.deadline;
    terms = {tenant, guards.budget, encoder::Urgency::kPatient, *deadline_};
  }
  scan_ = std::make_shared<Scan>(*classifier_, snapshot.models.scans, terms);
  const auto& remembered = snapshot.models.scans->remembered;
  for (const api::Passage& passage : passages_.all) {
    // The same bytes are read differently as metadata, and as a form's field.
    const char manner[] = {static_cast<char>(passage.is_metadata), static_cast<char>(payload.route().body)};
    Scan::Key key = remembered.key(tenant, {manner, sizeof manner});
    for (const api::Strand& strand : passage.strands) key = Scan::Memory::extend(key, strand.raw);
    scan_->add(key, [&] { return passage.text(); }, scan_kind_of(passage));
    roles_.push_back(passage.role);
  }
  held_bytes_ = passages_.held_bytes() + scan_->held_bytes();
  if (!wake) return;
  mailbox_ = std::make_shared<Mailbox>();
  scan_->start([mailbox = mailbox_, wake](Scan::Results results) {
    {
      const std::lock_guard lock(mailbox->mutex);
      mailbox->results = std::move(results);
    }
    wake();
  });
}

Inspection::~Inspection() {
  if (is_awaited()) scan_->cancel();
}

std::optional<Error> Inspection::refusal() const {
  return is_awaited() && passages_.skipped_bytes > 0 ? std::optional(policy::too_many_texts()) : std::nullopt;
}

void Inspection::watch(config::Guards guards, std::shared_ptr<Account> account) {
  scan_->start([guards = std::move(guards), roles = std::move(roles_), account = std::move(account),
                skipped = passages_.skipped_bytes](const Scan::Results& results) {
    GuardRecord record = policy::summarize(guards, roles, results);
    record.unchecked_bytes += skipped;
    account->take_guards(std::move(record));
  });
}

std::optional<Instant> Inspection::wait(Instant now) {
  if (results_) return std::nullopt;
  const std::lock_guard lock(mailbox_->mutex);
  results_.swap(mailbox_->results);
  return results_ || now >= *deadline_ ? std::nullopt : deadline_;
}

GuardRecord Inspection::findings(const config::Guards& guards) const {
  return results_ ? policy::summarize(guards, roles_, *results_) : GuardRecord();
}

Inspection::Verdict Inspection::judge(const config::Guards& guards, const Payload& payload, const Limits& limits,
                                      policy::Placeholders placeholders) const {
  Verdict verdict{findings(guards)};
  policy::Pseudonyms pseudonyms(secret_, tenant_);
  policy::Ruling ruling = policy::enforce(guards, payload.bytes(), passages_, *results_, placeholders, pseudonyms);
  verdict.record.effect = std::max(verdict.record.effect, ruling.effect);
  verdict.refusal = std::move(ruling.refusal);
  if (ruling.body) {
    verdict.payload = payload.with_bytes(std::move(*ruling.body));
    verdict.refusal = verdict.payload->read(limits);
  }
  api::Originals originals = placeholders.take();
  // Only this API's replies repeat the metadata.
  if (payload.route().api == api::Api::kResponses) originals.merge(pseudonyms.take());
  if (!originals.empty()) verdict.originals = std::make_shared<api::Originals>(std::move(originals));
  return verdict;
}

}  // namespace reckon::router
