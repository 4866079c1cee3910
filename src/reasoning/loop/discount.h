// Not every changed answer is a loss. These two measure what share of the changes is one, and err on the high side.
#pragma once

namespace reckon::reasoning {

// Two samples with thinking also differ, by chance. Only the changes beyond those are put down to thinking.
class ChanceDiscount {
 public:
  // For one request that was asked three times: whether the answer without thinking differed from the first with it,
  // and whether the second with it did.
  void add(bool changed, bool changed_by_chance);
  void fade(double factor);

  [[nodiscard]] double share() const;
  [[nodiscard]] double samples() const { return samples_; }
  [[nodiscard]] bool has_differed() const { return by_chance_ > 0.5; }  // Counts fade, so one is soon less than 1.
  [[nodiscard]] bool explains_most() const { return by_chance_ > 1.5 && by_chance_ > 0.6 * changed_; }

 private:
  double samples_ = 0;
  double changed_ = 0;
  double by_chance_ = 0;
  double only_one_ = 0;  // Samples in which one of the two differed, and not the other.
};

// Thinking also turns right answers into wrong ones, which only the user's own grades can show.
class GradeDiscount {
 public:
  struct Range {
    double low;
    double high;
  };

  // For the served answer of a request that was compared.
  void add(bool thought, bool changed, bool is_correct);
  void fade(double factor);

  // What a changed answer gains on average, from -1 to 1.
  [[nodiscard]] Range gain() const;
  [[nodiscard]] double share() const;
  [[nodiscard]] double grades() const { return unchanged_.count + with_.count + without_.count; }

 private:
  struct Grades {
    double count = 0;
    double correct = 0;
  };

  Grades unchanged_;
  Grades with_;  // Of changed answers, by whether the served one had thinking.
  Grades without_;
};

}  // namespace reckon::reasoning
