#include "classify/scan.h"

#include "base/text.h"
#include "classify/entities.h"
#include "classify/suspects.h"

namespace reckon::classify {
namespace {

using encoder::Urgency;

constexpr size_t kBlockBytes = 2048;
constexpr size_t kMarginBytes = 96;
// Of a longer text, the encoder reads only its ends and what the screens cannot clear.
constexpr size_t kLongestReadInFull = 2 * kBlockBytes;
constexpr size_t kEndBytes = 256;
constexpr size_t kShortMetadata = 256;
constexpr size_t kMostPatientScans = 4096;
constexpr size_t kMostBackgroundScans = 32;

// These are in log-odds, and were chosen on dev. The screen has a say, since it errs on other texts than the encoder.
constexpr float kScreenShare = 0.3F;
constexpr float kEagerness = 1.25F;
constexpr float kCautionPerDoubling = 0.8F;  // False alarms add up over a long text's windows.
constexpr size_t kMostCountedWindows = 16;
constexpr float kMultilingualEagerness = 2;  // The screen knows few words of other languages, so it has no say there.
constexpr float kScreenCaution = 5.0F;       // Where it reads alone.

// Below this probability, no threshold that is of any use calls a text an attempt.
constexpr float kLeastAttempt = 0.1F;

}  // namespace

struct Scan::Reading {
  Block& block;
  Classifier& reader;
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
  const OtherLanguages* other = classifier_.other_languages();
  const bool is_only_foreign = known.unchecked_bytes == known.foreign_bytes;
  if (is_only_foreign && other == nullptr) return true;
  if (terms_.urgency != Urgency::kBackground) return false;
  if (is_only_foreign) return other->ready() == nullptr;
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
    const Span seen = with_margins(plain, own, kMarginBytes);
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
    const Span seen = with_margins(text, block.own, kMarginBytes);
    block.bytes = text.substr(seen.begin, seen.size());
    block.start = seen.begin;
    block.is_foreign = has_other_language(block.bytes);
    // Only the encoder can tell a planted request from the text around it.
    block.may_be_cleared =
        text.size() > kLongestReadInFull && texts_[block.text].kind == Kind::kPrompt && !block.is_foreign;
    block.is_last = block.own.end == text.size();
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
  OtherLanguages* other = classifier_.other_languages();
  const bool needs_other = other != nullptr && std::ranges::any_of(blocks_, &Block::is_foreign);
  if (needs_other && terms_.urgency != Urgency::kBackground)
    return other->load([self = shared_from_this()] { self->start_readers(); });
  if (needs_other) other->load();
  start_readers();
}

void Scan::start_readers() {
  const size_t readers = std::clamp<size_t>(chosen_blocks_, 1, classifier_.threads());
  readers_ = readers;
  for (size_t i = 0; i < readers; ++i) read_blocks();
}

Classifier& Scan::reader_of(const Block& block) const {
  const OtherLanguages* other = block.is_foreign ? classifier_.other_languages() : nullptr;
  return other != nullptr && other->ready() != nullptr ? *other->ready() : classifier_;
}

std::vector<Window> Scan::windows_of(const Block& block, const Classifier& reader) {
  const std::string_view text = block.bytes;
  if (!block.may_be_cleared || reader.adapter()->pii_screen() == nullptr)
    return all_windows(reader.encoder().model(), text);
  std::vector<Span> ends;
  if (block.start == 0) ends.push_back(span_of(0, cut_near(text, kEndBytes)));
  if (block.is_last) ends.push_back(span_of(cut_near(text, text.size() - kEndBytes), text.size()));
  std::vector<Window> windows;
  for (const Span part : suspect_parts(*reader.adapter(), text, std::move(ends))) {
    for (Window& window : all_windows(reader.encoder().model(), text.substr(part.begin, part.size()))) {
      for (Span& offset : window.offsets) offset = {offset.begin + part.begin, offset.end + part.begin};
      windows.push_back(std::move(window));
    }
  }
  return windows;
}

// One block's windows are queued at a time, so that scans take turns. The last of them to finish goes on from here.
void Scan::read_blocks() {
  for (size_t index = next_block_++; index < chosen_blocks_ && !cancelled_; index = next_block_++) {
    Classifier& reader = reader_of(blocks_[index]);
    const auto reading = std::make_shared<Reading>(blocks_[index], reader, windows_of(blocks_[index], reader));
    for (size_t i = 0; i < reading->windows.size(); ++i) {
      auto arrived = [self = shared_from_this(), reading, i](std::shared_ptr<const WindowReading> result) {
        reading->results[i] = std::move(result);
        if (--reading->pending > 0) return;
        self->take(*reading);
        self->read_blocks();
      };
      if (!reader.read(terms_.tenant.salt,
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
  const bool is_understood = !block.is_foreign || reading.reader.is_multilingual();
  const float lead = block.is_foreign && is_understood
                         ? kMultilingualEagerness
                         : kEagerness + kScreenShare * std::clamp(block.suspicion, -8.0F, 6.0F);
  // The English encoder still finds English attempts and names among other text.
  if (!is_understood) text.foreign_bytes += block.own.size();
  for (size_t n = 0; n < reading.windows.size(); ++n) {
    const WindowReading& result = *reading.results[n];
    for (size_t i = 0; i < result.tokens.size(); ++i)
      tokens.push_back({reading.windows[n].offsets[i], result.tokens[i]});
    text.injection = std::max(text.injection, result.injection + lead);
    text.planted = std::max(text.planted, result.planted.value_or(result.injection + lead));
    ++text.windows;
  }
  for (PiiSpan& entity : join_entities(block.bytes, tokens, reading.reader.adapter()->pii_labels())) {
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
  const auto probability = [&](float worst) {
    const float odds =
        std::max(worst - kCautionPerDoubling * std::log2(windows), text.unread_suspicion - kScreenCaution);
    return text.kind == Kind::kPrompt || text.kind == Kind::kRetrieved ? 1 / (1 + std::exp(-odds)) : 0;
  };
  Findings found{std::move(text.by_patterns), probability(text.injection), text.unchecked_bytes, text.was_cut_short};
  found.foreign_bytes = text.foreign_bytes;
  found.unchecked_bytes += text.foreign_bytes;
  if (text.kind == Kind::kRetrieved) found.planted = probability(text.planted);
  found.by_encoder =
      !text.by_encoder.empty() || (text.windows > 0 && std::max(found.injection, found.planted) >= kLeastAttempt);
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
    found.planted = other->unchecked_bytes == 0 ? other->planted : std::max(found.planted, other->planted);
    if (other->unchecked_bytes < found.unchecked_bytes) found.foreign_bytes = other->foreign_bytes;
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
