#include "guards/guard_check.h"

#include "base/text.h"

namespace reckon::guards {
namespace {

using classify::Scan;

// Background work that has waited this long is dropped, since it holds back the request's audit record.
constexpr Duration kLongestInBackground = 5s;

// The encoder takes random ids for personal data, and each new one would cost it a pass.
Scan::Kind scan_kind_of(const api::MessageText& message) {
  if (message.origin() == api::Origin::kRetrieved) return Scan::Kind::kRetrieved;
  if (!message.is_metadata) return Scan::Kind::kPrompt;
  const api::TextPiece& value = message.pieces.back();
  const std::string_view raw = value.raw;
  const bool is_id = !value.is_json && raw.find(' ') == std::string_view::npos && std::ranges::any_of(raw, is_digit);
  return is_id ? Scan::Kind::kId : Scan::Kind::kMetadata;
}

}  // namespace

GuardCheck::GuardCheck(const config::Config& config, std::shared_ptr<classify::Classifier> classifier,
                       const std::shared_ptr<classify::ScanContext>& scans, SaltedTenant tenant,
                       const api::RequestBody& body, Instant now, const std::function<void()>& wake)
    : classifier_(std::move(classifier)), tenant_(tenant.tenant), texts_(body.texts()) {
  const config::Guards& guards = config.guards;
  Scan::Terms terms{tenant, guards.flag_budget, encoder::Urgency::kBackground, now + kLongestInBackground};
  if (wake) {
    secret_ = config.tenancy.secret;
    deadline_ = now + guards.deadline;
    terms = {tenant, guards.budget, encoder::Urgency::kPatient, *deadline_};
  }
  scan_ = std::make_shared<Scan>(*classifier_, scans, terms);
  const auto& remembered = scans->remembered;
  for (const api::MessageText& message : texts_.all) {
    // The same bytes are read differently as another kind of text, as a form's field, and as a regex.
    const Scan::Kind kind = scan_kind_of(message);
    const char manner[] = {static_cast<char>(kind), static_cast<char>(body.route().body)};
    Scan::Key key = remembered.key(tenant, {manner, sizeof manner});
    for (const api::TextPiece& piece : message.pieces)
      key = Scan::Memory::extend(piece.is_regex ? Scan::Memory::extend(key, "regex") : key, piece.raw);
    scan_->add(key, [&] { return message.text(); }, kind);
    origins_.push_back(message.origin());
  }
  held_bytes_ = texts_.held_bytes() + scan_->held_bytes();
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

GuardCheck::~GuardCheck() {
  if (is_awaited()) scan_->cancel();
}

std::optional<Error> GuardCheck::refusal() const {
  return is_awaited() && texts_.skipped_bytes > 0 ? std::optional(too_many_texts()) : std::nullopt;
}

void GuardCheck::run_in_background(config::Guards guards, std::function<void(GuardRecord)> done) {
  scan_->start([guards = std::move(guards), origins = std::move(origins_), done = std::move(done),
                skipped = texts_.skipped_bytes](const Scan::Results& results) {
    GuardRecord record = summarize(guards, origins, results);
    record.unchecked_bytes += skipped;
    done(std::move(record));
  });
}

std::optional<Instant> GuardCheck::wait(Instant now) {
  if (results_) return std::nullopt;
  const std::lock_guard lock(mailbox_->mutex);
  results_.swap(mailbox_->results);
  return results_ || now >= *deadline_ ? std::nullopt : deadline_;
}

GuardRecord GuardCheck::findings(const config::Guards& guards) const {
  return results_ ? summarize(guards, origins_, *results_) : GuardRecord();
}

GuardCheck::Verdict GuardCheck::apply(const config::Guards& guards, const api::RequestBody& body, const Limits& limits,
                                      Placeholders placeholders) const {
  Verdict verdict{findings(guards)};
  Pseudonyms pseudonyms(secret_, tenant_);
  Enforcement enforcement = enforce(guards, body.bytes(), texts_, *results_, placeholders, pseudonyms);
  verdict.record.effect = std::max(verdict.record.effect, enforcement.effect);
  verdict.refusal = std::move(enforcement.refusal);
  if (enforcement.body) {
    verdict.body = body.with_bytes(std::move(*enforcement.body));
    verdict.refusal = verdict.body->parse(limits);
  }
  api::MaskedValues masked = placeholders.take();
  // Only this API's replies repeat the metadata.
  if (body.route().api == api::Api::kResponses) masked.merge(pseudonyms.take());
  if (!masked.empty()) verdict.masked = std::make_shared<api::MaskedValues>(std::move(masked));
  return verdict;
}

}  // namespace reckon::guards
