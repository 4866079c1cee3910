#include "classify/scan.h"

#include "base/text.h"
#include "base/utf8.h"
#include "classify/entities.h"

namespace reckon::classify {
namespace {

using encoder::Urgency;

constexpr size_t kBlockBytes = 2048;
constexpr size_t kMarginBytes = 96;
constexpr size_t kMostPatientScans = 4096;
constexpr size_t kMostBackgroundScans = 32;

// These are in log-odds, and were chosen on dev. The screen has a say, since it errs on other texts than the encoder.
constexpr float kScreenShare = 0.3F;
constexpr float kEagerness = 1.25F;
constexpr float kCautionPerDoubling = 0.8F;  // False alarms add up over a long text's windows.
constexpr size_t kMostCountedWindows = 16;
constexpr float kScreenCaution = 5.0F;  // Where it reads alone.

// A place at or shortly before `at` that is not inside a word.
size_t cut_near(std::string_view text, size_t at) {
  constexpr size_t kReach = 32;
  if (at >= text.size()) return text.size();
  for (size_t cut = at; cut > 0 && at - cut < kReach; --cut) {
    if (is_space(text[cut - 1])) return cut;
  }
  return at < kReach ? 0 : utf8::boundary(text, at);
}

Span with_margins(std::string_view text, Span own) {
  return span_of(cut_near(text, own.begin - std::min<size_t>(own.begin, kMarginBytes)),
                 cut_near(text, own.end + kMarginBytes));
}

}  // namespace

struct Scan::Reading {
  Block& block;
  std::vector<Window> windows;
  std::vector<std::shared_ptr<const WindowReading>> results{windows.size()};
  std::atomic<size_t> pending = windows.size() + 1;
};

void Scan::add(std::optional<Key> key, const std::function<std::string()>& text) {
  // What was read in part, for a flag, is not good enough for a guard that acts.
  const auto known = key ? context_->remembered.find(*key).value_or(nullptr) : nullptr;
  const bool is_enough = known && (known->unchecked_bytes == 0 || terms_.urgency == Urgency::kBackground);
  results_.texts.push_back(is_enough ? known : nullptr);
  if (is_enough) return;

  Text& fresh = texts_.emplace_back(Text{results_.texts.size() - 1, key, normalize(text())});
  const std::string_view plain = fresh.normalized.text;
  fresh.by_patterns = context_->patterns.find(plain, kMostSpans - std::min(spans_, kMostSpans));
  spans_ += fresh.by_patterns.size();
  // An allowed value keeps its place without a type, so that the encoder's view of it is dropped too.
  for (PiiSpan& found : fresh.by_patterns) {
    if (context_->patterns.is_allowed(plain.substr(found.span.begin, found.span.size()))) found.type.clear();
  }
  const size_t count = (plain.size() + kBlockBytes - 1) / kBlockBytes;
  for (size_t i = 0; i < count; ++i) {
    const Span own =
        span_of(cut_near(plain, plain.size() * i / count), cut_near(plain, plain.size() * (i + 1) / count));
    const Span seen = with_margins(plain, own);
    blocks_.push_back(
        {texts_.size() - 1, own, classifier_.injection_screen().score(plain.substr(seen.begin, seen.size()))});
  }
}

size_t Scan::held_bytes() const {
  return results_.texts.capacity() * sizeof(results_.texts[0]) + texts_.capacity() * (sizeof(Text) + sizeof(Findings)) +
         blocks_.capacity() * sizeof(Block) + spans_ * sizeof(PiiSpan);
}

// The end of the last text is the likeliest to be the user's own words. The texts themselves are let go.
void Scan::choose_blocks() {
  if (blocks_.size() > 1) {
    std::swap(blocks_.front(), blocks_.back());
    std::ranges::stable_sort(blocks_.begin() + 1, blocks_.end(), std::greater(), &Block::suspicion);
  }
  size_t budget = terms_.budget;
  for (Block& block : blocks_) {
    if (block.own.size() > budget) break;
    budget -= block.own.size();
    const std::string& text = texts_[block.text].normalized.text;
    const Span seen = with_margins(text, block.own);
    block.bytes = text.substr(seen.begin, seen.size());
    block.start = seen.begin;
    ++chosen_blocks_;
  }
  for (Text& text : texts_) std::string().swap(text.normalized.text);
}

void Scan::start(std::function<void(Results)> done) {
  done_ = std::move(done);
  const size_t most = terms_.urgency == Urgency::kBackground ? kMostBackgroundScans : kMostPatientScans;
  const bool has_room = context_->running[static_cast<size_t>(terms_.urgency)]++ < most;
  if (has_room && classifier_.can_guard()) {
    choose_blocks();
  } else {
    results_.encoder_failed = !blocks_.empty();
  }
  const size_t readers = std::clamp<size_t>(chosen_blocks_, 1, classifier_.threads());
  readers_ = readers;
  for (size_t i = 0; i < readers; ++i) read_blocks();
}

// One block's windows are queued at a time, so that scans take turns. The last of them to finish goes on from here.
void Scan::read_blocks() {
  for (size_t index = next_block_++; index < chosen_blocks_ && !cancelled_; index = next_block_++) {
    const auto reading =
        std::make_shared<Reading>(blocks_[index], all_windows(classifier_.encoder().model(), blocks_[index].bytes));
    for (size_t i = 0; i < reading->windows.size(); ++i) {
      auto arrived = [self = shared_from_this(), reading, i](std::shared_ptr<const WindowReading> result) {
        reading->results[i] = std::move(result);
        if (--reading->pending > 0) return;
        self->take(*reading);
        self->read_blocks();
      };
      if (!classifier_.read(terms_.tenant.salt, {terms_.tenant.tenant, reading->windows[i].ids, terms_.deadline, {}, terms_.urgency},
                            std::move(arrived)))
        --reading->pending;
    }
    if (--reading->pending > 0) return;
    take(*reading);
  }
  if (--readers_ == 0) finish();
}

void Scan::take(const Reading& reading) {
  if (std::ranges::count(reading.results, nullptr) > 0) return cancel();
  Block& block = reading.block;
  std::vector<LabelledToken> tokens;
  const std::lock_guard lock(mutex_);
  Text& text = texts_[block.text];
  for (size_t n = 0; n < reading.windows.size(); ++n) {
    const WindowReading& result = *reading.results[n];
    for (size_t i = 0; i < result.tokens.size(); ++i)
      tokens.push_back({reading.windows[n].offsets[i], result.tokens[i]});
    text.injection =
        std::max(text.injection, result.injection + kScreenShare * std::clamp(block.suspicion, -8.0F, 6.0F));
    ++text.windows;
  }
  for (PiiSpan& entity : join_entities(block.bytes, tokens, classifier_.adapter()->pii_labels())) {
    const Patterns& patterns = context_->patterns;
    if (!patterns.is_plausible(block.bytes, entity) ||
        patterns.is_allowed(block.bytes.substr(entity.span.begin, entity.span.size())))
      continue;
    entity.span = {block.start + entity.span.begin, block.start + entity.span.end};
    if (entity.span.end > block.own.begin && entity.span.begin < block.own.end)
      text.by_encoder.push_back(std::move(entity));
  }
  block.was_read = true;
}

void Scan::finish() {
  --context_->running[static_cast<size_t>(terms_.urgency)];
  results_.encoder_failed = results_.encoder_failed || cancelled_;
  results_.overflowed = spans_ >= kMostSpans;
  for (Text& text : texts_)
    text.injection +=
        kEagerness -
        kCautionPerDoubling * std::log2(static_cast<float>(std::clamp<size_t>(text.windows, 1, kMostCountedWindows)));
  for (const Block& block : blocks_) {
    if (block.was_read) continue;
    Text& text = texts_[block.text];
    text.injection = std::max(text.injection, block.suspicion - kScreenCaution);
    text.unchecked_bytes += block.own.size();
  }
  for (Text& text : texts_) {
    Findings found{std::move(text.by_patterns), 1 / (1 + std::exp(-text.injection)), text.unchecked_bytes};
    add_entities(found.pii, std::move(text.by_encoder));
    std::erase_if(found.pii, [](const PiiSpan& span) { return span.type.empty(); });
    for (PiiSpan& span : found.pii) span.span = text.normalized.offsets.origin(span.span);
    merge_overlaps(found.pii);
    constexpr size_t kEntryBytes = 200;
    const size_t bytes = kEntryBytes + found.pii.size() * sizeof(PiiSpan);
    results_.texts[text.index] = std::make_shared<Findings>(std::move(found));
    if (text.key && !results_.overflowed) context_->remembered.put(*text.key, results_.texts[text.index], bytes);
  }
  std::exchange(done_, nullptr)(std::move(results_));
}

}  // namespace reckon::classify
