#include "classify/scan.h"

#include "base/text.h"
#include "base/utf8.h"
#include "classify/entities.h"

namespace reckon::classify {
namespace {

using encoder::Urgency;

constexpr size_t kBlockBytes = 2048;
constexpr size_t kMarginBytes = 96;
constexpr size_t kShortMetadata = 256;
constexpr size_t kMostPatientScans = 4096;
constexpr size_t kMostBackgroundScans = 32;

// These are in log-odds, and were chosen on dev. The screen has a say, since it errs on other texts than the encoder.
constexpr float kScreenShare = 0.3F;
constexpr float kEagerness = 1.25F;
constexpr float kCautionPerDoubling = 0.8F;  // False alarms add up over a long text's windows.
constexpr size_t kMostCountedWindows = 16;
constexpr float kScreenCaution = 5.0F;  // Where it reads alone.

// Below this probability, no threshold that is of any use calls a text an attempt.
constexpr float kLeastAttempt = 0.1F;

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

size_t Scan::most_scans() const {
  return terms_.urgency == Urgency::kBackground ? kMostBackgroundScans : kMostPatientScans;
}

// What was read in part is not good enough for a guard that acts. It is for a flag, unless the encoder failed then and
// could do better now.
bool Scan::is_enough(const Findings& known) const {
  if (known.unchecked_bytes == 0) return true;
  if (terms_.urgency != Urgency::kBackground) return false;
  return !known.was_cut_short || !classifier_.can_guard() ||
         context_->running[static_cast<size_t>(terms_.urgency)] >= most_scans();
}

void Scan::add(std::optional<Key> key, const std::function<std::string()>& text, Kind kind) {
  auto known = key ? context_->remembered.find(*key) : nullptr;
  if (known && is_enough(*known)) return results_.texts.push_back(std::move(known));
  results_.texts.emplace_back();

  const std::string given = text();
  Text& fresh = texts_.emplace_back(Text{results_.texts.size() - 1, key, kind, std::move(known), normalize(given)});
  const std::string_view plain = fresh.normalized.text;
  text_bytes_ += plain.size() - std::min(plain.size(), given.size()) + fresh.normalized.offsets.held_bytes();
  fresh.by_patterns = context_->patterns.find(plain, kMostSpans - std::min(spans_, kMostSpans));
  spans_ += fresh.by_patterns.size();
  // An allowed value keeps its place without a type, so that the encoder's view of it is dropped too.
  for (PiiSpan& found : fresh.by_patterns) {
    if (context_->patterns.is_allowed(plain.substr(found.span.begin, found.span.size()))) found.type.clear();
  }
  const size_t count = kind == Kind::kId ? 0 : (plain.size() + kBlockBytes - 1) / kBlockBytes;
  for (size_t i = 0; i < count; ++i) {
    const Span own =
        span_of(cut_near(plain, plain.size() * i / count), cut_near(plain, plain.size() * (i + 1) / count));
    const Span seen = with_margins(plain, own);
    // Short metadata is read before the prompt, so that it is masked alike however long that is.
    const bool comes_first = kind == Kind::kMetadata && plain.size() <= kShortMetadata;
    blocks_.push_back(
        {texts_.size() - 1, own,
         comes_first ? INFINITY : classifier_.injection_screen().score(plain.substr(seen.begin, seen.size()))});
  }
}

size_t Scan::held_bytes() const {
  return results_.texts.capacity() * sizeof(results_.texts[0]) + texts_.capacity() * (sizeof(Text) + sizeof(Findings)) +
         blocks_.capacity() * sizeof(Block) + spans_ * sizeof(PiiSpan) + text_bytes_;
}

// The end of the last text is the likeliest to be the user's own words.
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
}

void Scan::leave_unread(const Block& block, bool was_cut_short) {
  Text& text = texts_[block.text];
  text.unread_suspicion = std::max(text.unread_suspicion, block.suspicion);
  text.unchecked_bytes += block.own.size();
  text.was_cut_short = text.was_cut_short || was_cut_short;
}

// A scan may outlast its request, so it lets go of all that the encoder will not read.
void Scan::conclude_unchosen(bool was_cut_short) {
  for (const Block& block : std::span(blocks_).subspan(chosen_blocks_)) leave_unread(block, was_cut_short);
  blocks_.erase(blocks_.begin() + static_cast<ptrdiff_t>(chosen_blocks_), blocks_.end());
  blocks_.shrink_to_fit();
  std::vector<Text> all = std::exchange(texts_, {});
  std::vector<size_t> places(all.size(), SIZE_MAX);
  for (Block& block : blocks_) {
    if (places[block.text] == SIZE_MAX) {
      places[block.text] = texts_.size();
      std::string().swap(texts_.emplace_back(std::move(all[block.text])).normalized.text);
    }
    block.text = places[block.text];
  }
  for (size_t i = 0; i < all.size(); ++i) {
    if (places[i] == SIZE_MAX) conclude(all[i]);
  }
}

void Scan::start(std::function<void(Results)> done) {
  done_ = std::move(done);
  results_.overflowed = spans_ >= kMostSpans;
  const bool has_room = context_->running[static_cast<size_t>(terms_.urgency)]++ < most_scans();
  if (has_room && classifier_.can_guard()) {
    choose_blocks();
  } else {
    results_.encoder_failed = !blocks_.empty();
  }
  conclude_unchosen(results_.encoder_failed);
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
      if (!classifier_.read(terms_.tenant.salt,
                            {terms_.tenant.tenant, reading->windows[i].ids, terms_.deadline, {}, terms_.urgency},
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

void Scan::conclude(Text& text) {
  const auto windows = static_cast<float>(std::clamp<size_t>(text.windows, 1, kMostCountedWindows));
  const float odds = std::max(text.injection + (kEagerness - kCautionPerDoubling * std::log2(windows)),
                              text.unread_suspicion - kScreenCaution);
  Findings found{std::move(text.by_patterns), text.kind == Kind::kPrompt ? 1 / (1 + std::exp(-odds)) : 0,
                 text.unchecked_bytes, text.was_cut_short};
  found.by_encoder = !text.by_encoder.empty() || (text.windows > 0 && found.injection >= kLeastAttempt);
  add_entities(found.pii, std::move(text.by_encoder));
  std::erase_if(found.pii, [](const PiiSpan& span) { return span.type.empty(); });
  for (PiiSpan& span : found.pii) span.span = text.normalized.offsets.origin(span.span);

  // Another scan may have read other blocks of this text, before or meanwhile. What it found stays found.
  std::shared_ptr<const Findings> other = text.key ? context_->remembered.find(*text.key) : nullptr;
  if (!other) other = std::move(text.earlier);
  if (other) found.by_encoder = found.by_encoder || other->by_encoder;
  if (other && found.unchecked_bytes > 0) {
    found.pii.insert(found.pii.end(), other->pii.begin(), other->pii.end());
    found.injection = other->unchecked_bytes == 0 ? other->injection : std::max(found.injection, other->injection);
    found.unchecked_bytes = std::min(found.unchecked_bytes, other->unchecked_bytes);
  }
  merge_overlaps(found.pii);
  results_.texts[text.index] = std::make_shared<Findings>(std::move(found));
  if (text.key && !results_.overflowed) context_->remembered.put(*text.key, results_.texts[text.index]);
}

void Scan::finish() {
  --context_->running[static_cast<size_t>(terms_.urgency)];
  results_.encoder_failed = results_.encoder_failed || cancelled_;
  for (const Block& block : blocks_) {
    if (!block.was_read) leave_unread(block, true);
  }
  for (Text& text : texts_) conclude(text);
  std::exchange(done_, nullptr)(std::move(results_));
}

}  // namespace reckon::classify
