#include "classify/pending_classification.h"

namespace reckon::classify {
namespace {

// The encoder sees only a text's opening, which in a longer one is a pasted document and not what is asked of it.
constexpr size_t kLongestEncoded = 16 * kKiB;

}  // namespace

PendingClassification::PendingClassification(std::shared_ptr<classify::Classifier> classifier, SaltedTenant tenant,
                                             std::string_view question)
    : classifier_(std::move(classifier)),
      tenant_(tenant),
      text_(classify::excerpt(question)),
      reading_(classifier_->screen(tenant, text_)),
      read_by_(reading_.by_encoder ? ReadBy::kEncoder : ReadBy::kScreen),
      may_ask_(question.size() <= kLongestEncoded || !reading_.is_covered || classifier_->has_categories()) {}

void PendingClassification::describe(Decision& decision) const {
  decision.category = reading_.subject.name;
  decision.confidence = reading_.subject.confidence;
  decision.language = reading_.language;
  decision.read_by = read_by_;
}

void PendingClassification::ask_encoder(double price, Instant deadline, const std::function<void()>& wake) {
  if (!reading_.wants_encoder(price) || !std::exchange(may_ask_, false)) return;
  if (classifier_->encoder().state() != classify::EncoderState::kReady) {
    read_by_ = ReadBy::kEncoderUnavailable;
    return;
  }
  const auto mailbox = std::make_shared<Mailbox>();
  const bool accepted =
      classifier_->refine(tenant_, text_, deadline, [mailbox, wake](std::optional<classify::Reading> reading) {
        {
          const std::lock_guard lock(mailbox->mutex);
          mailbox->answered = true;
          mailbox->reading = std::move(reading);
        }
        wake();
      });
  read_by_ = accepted ? ReadBy::kEncoderLate : ReadBy::kEncoderBusy;
  if (accepted) mailbox_ = mailbox;
  deadline_ = deadline;
}

std::optional<Instant> PendingClassification::check(Instant now) {
  if (!mailbox_) return std::nullopt;
  const std::shared_ptr<Mailbox> mailbox = mailbox_;
  const std::lock_guard lock(mailbox->mutex);
  if (!mailbox->answered && now < deadline_) return deadline_;
  if (mailbox->reading) {
    reading_ = std::move(*mailbox->reading);
    read_by_ = ReadBy::kEncoder;
  }
  mailbox_.reset();
  return std::nullopt;
}

}  // namespace reckon::classify
