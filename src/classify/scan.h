// Reads texts for the guards. The screen reads all of each at once; then the encoder reads blocks, the most suspicious
// first, as far as a budget goes.
#pragma once

#include <cmath>

#include "classify/classifier.h"
#include "classify/findings.h"

namespace reckon::classify {

// What scans share. It lasts for as long as the classifier and the patterns stay the same.
struct ScanContext {
  explicit ScanContext(const config::PiiPatterns& own) : patterns(own) {}

  Patterns patterns;
  FindingsMemory remembered;
  std::atomic<size_t> running[3] = {};  // By urgency.
};

class Scan : public std::enable_shared_from_this<Scan> {
 public:
  using Memory = FindingsMemory;
  using Key = Memory::Key;
  static constexpr size_t kMostSpans = 100'000;

  enum class Kind : uint8_t {
    kPrompt,
    kRetrieved,  // A tool's result or a document.
    kMetadata,   // No model reads it, so it is no attempt.
    kId,         // Metadata that only the patterns read.
  };
  struct Results {
    std::vector<std::shared_ptr<const Findings>> texts;
    bool encoder_failed = false;  // It was missing, busy or late, so less than the budget was read.
    bool overflowed = false;      // There were over kMostSpans, and the rest is not reported.
  };
  struct Terms {
    SaltedTenant tenant{};
    size_t budget = SIZE_MAX;
    encoder::Urgency urgency = encoder::Urgency::kPatient;
    Instant deadline = Instant::max();
  };

  Scan(Classifier& classifier, std::shared_ptr<ScanContext> context, Terms terms)
      : classifier_(classifier), context_(std::move(context)), terms_(terms) {}

  // `text` is asked for only if the key is not remembered.
  void add(std::optional<Key> key, const std::function<std::string()>& text, Kind kind = Kind::kPrompt);
  // `done` is called once, on this thread or the encoder's. The classifier must exist until start() returns.
  void start(std::function<void(Results)> done);
  // About the most memory that it will take, beyond one copy of its texts. To be asked before start().
  [[nodiscard]] size_t held_bytes() const;
  void cancel() { cancelled_ = true; }

 private:
  struct Text {
    size_t index;
    std::optional<Key> key;
    Kind kind;
    std::shared_ptr<const Findings> earlier;  // Of a scan that read it in part.
    Normalized normalized;
    std::vector<PiiSpan> by_patterns;
    std::vector<PiiSpan> by_encoder{};
    float injection = -INFINITY;
    float planted = -INFINITY;
    float unread_suspicion = -INFINITY;
    bool was_cut_short = false;
    size_t foreign_bytes = 0;
    size_t windows = 0;
    size_t unchecked_bytes = 0;
  };
  struct Block {
    size_t text;
    Span own;
    float suspicion;
    bool was_read = false;
    std::string bytes{};  // With a margin on each side.
    uint32_t start = 0;
    bool is_last = false;  // Of its text.
    bool is_foreign = false;
    bool may_be_cleared = false;  // By the screens.
  };
  struct Reading;

  [[nodiscard]] size_t most_scans() const;
  [[nodiscard]] bool is_enough(const Findings& known) const;
  void choose_blocks();
  void leave_unread(const Block& block, bool was_cut_short);
  void conclude_unchosen(bool was_cut_short);
  void conclude(Text& text);
  void start_readers();
  [[nodiscard]] Classifier& reader_of(const Block& block) const;
  static std::vector<Window> windows_of(const Block& block, const Classifier& reader);
  void read_blocks();
  void take(const Reading& reading);
  void finish();

  Classifier& classifier_;
  std::shared_ptr<ScanContext> context_;
  Terms terms_;
  std::vector<Text> texts_;
  std::vector<Block> blocks_;
  size_t chosen_blocks_ = 0;
  size_t spans_ = 0;
  size_t text_bytes_ = 0;
  std::function<void(Results)> done_;
  std::atomic<size_t> next_block_ = 0;
  std::atomic<size_t> readers_ = 0;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;  // For what the readers write.
  Results results_;
};

}  // namespace reckon::classify
