// Notices thinking that has fallen into repeating itself, and so will not come to an answer.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

namespace reckon::reasoning {

class RepetitionDetector {
 public:
  // The thinking's next piece, cut anywhere.
  void add(std::string_view text);
  // Whether most of the latest runs of words had each come twice before. Once would also catch a text that is revised.
  [[nodiscard]] bool is_repeating() const { return repeated_.count() >= kMostRepeated; }

 private:
  static constexpr size_t kWordsInRun = 12;
  static constexpr size_t kRuns = 300;
  static constexpr size_t kMostRepeated = 240;

  void end_word();

  uint64_t word_ = 0;  // The hash of the one under way.
  std::array<uint64_t, kWordsInRun> last_words_{};
  size_t words_ = 0;
  std::bitset<kRuns> repeated_;
  std::vector<uint16_t> seen_;  // A part of a run's hash, and its count.
};

}  // namespace reckon::reasoning
