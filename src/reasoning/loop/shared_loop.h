// One tenant's loop on one model, for many threads, with the history of its figures.
#pragma once

#include <memory>
#include <mutex>

#include "base/clock.h"
#include "base/ids.h"
#include "reasoning/loop/controller.h"

namespace reckon::reasoning {

class SharedLoop {
 public:
  struct Identity {
    TenantId tenant;
    std::string tenant_name;
    std::string model;
    std::string key_check;  // Tells which key its words were hashed under, without giving that key away.
  };

  struct Point {
    WallTime time;
    Interval loss;
    Interval saved;
  };

  // `saved` is when the file that the controller comes from was written.
  explicit SharedLoop(Identity identity, const LossController& controller = {}, WallTime saved = {})
      : identity_(std::move(identity)), saved_(saved), controller_(controller), last_used_(saved) {}

  [[nodiscard]] const Identity& identity() const { return identity_; }
  [[nodiscard]] WallTime saved() const { return saved_; }

  // Gives use(controller, random), which runs under the lock.
  template <class Use>
  auto with(const Use& use) {
    const std::lock_guard lock(mutex_);
    ++revision_;
    return use(controller_, random_);
  }

  Plan plan(const PromptFeatures& prompt, const LoopTerms& terms, WallTime now);
  [[nodiscard]] std::unique_ptr<LossController> copy() const;
  [[nodiscard]] Quality quality(const LoopTerms& terms) const;
  [[nodiscard]] std::vector<Point> history() const;
  [[nodiscard]] WallTime last_used() const;
  [[nodiscard]] uint64_t revision() const;  // It grows with every change.

 private:
  static constexpr size_t kMostPoints = 120;

  const Identity identity_;
  const WallTime saved_;
  mutable std::mutex mutex_;
  LossController controller_;
  Random random_ = Random::from_entropy();
  WallTime last_used_;
  uint64_t revision_ = 0;
  std::vector<Point> history_;
  Duration between_points_ = 5s;  // It doubles when the history is full, so that the history covers the whole run.
};

// Joins a request's comparison and the user's grade of its answer, which may come in either order.
class PendingGrade {
 public:
  explicit PendingGrade(const std::shared_ptr<SharedLoop>& loop) : loop_(loop) {}

  void set_comparison(bool thought, bool changed);
  void set_grade(bool is_correct);  // Only the first counts.

 private:
  void count_if_complete();

  std::mutex mutex_;
  std::weak_ptr<SharedLoop> loop_;
  bool thought_ = false;
  std::optional<bool> changed_;
  std::optional<bool> is_correct_;
};

}  // namespace reckon::reasoning
