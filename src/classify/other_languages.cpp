#include "classify/other_languages.h"

#include <condition_variable>

#include "base/log.h"
#include "base/text.h"
#include "classify/classifier.h"

namespace reckon::classify {
namespace {

constexpr Duration kLongestWaitForLoading = 20s;  // Under the guards' default deadline.
constexpr Duration kBetweenLoadingChecks = 10ms;
constexpr Duration kBetweenLoadingAttempts = 10min;

// False if it was stopped.
bool pause_for(Duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

OtherLanguages::OtherLanguages(config::Classifier settings, encoder::PoolLimits limits)
    : settings_(std::move(settings)), limits_(limits) {
  settings_.profile = "multilingual";
  settings_.models.clear();
  settings_.encoder.clear();
  settings_.categories.clear();
}

OtherLanguages::~OtherLanguages() = default;

void OtherLanguages::load(std::function<void()> go_on) {
  {
    const std::lock_guard lock(mutex_);
    if (!is_stopped_ && !loader_.joinable())
      loader_ = std::jthread([this](const std::stop_token& stop) { keep_loading(stop); });
    if (go_on && is_worth_waiting_ && waiting_.size() < kMostWaiting) return waiting_.push_back(std::move(go_on));
  }
  if (go_on) go_on();
}

void OtherLanguages::release_waiting() {
  std::unique_lock lock(mutex_);
  is_worth_waiting_ = false;
  const std::vector<std::function<void()>> waiting = std::exchange(waiting_, {});
  lock.unlock();
  for (const auto& go_on : waiting) go_on();
}

void OtherLanguages::keep_loading(const std::stop_token& stop) {
  const Instant began = Clock::now();
  do {
    try {
      classifier_ =
          std::make_unique<Classifier>(settings_, limits_, "text in other languages than English is not read");
      while (classifier_->encoder().state() == EncoderState::kLoading && pause_for(kBetweenLoadingChecks, stop)) {
        if (!has_patience_ && Clock::now() - began > kLongestWaitForLoading) release_waiting();
      }
      if (classifier_->can_guard()) ready_ = classifier_.get();
    } catch (const Failure& failure) {
      log::warn(concat("text in other languages than English is not read: ", failure.what()));
    }
    release_waiting();
  } while (ready_ == nullptr && pause_for(kBetweenLoadingAttempts, stop));
}

void OtherLanguages::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
  }
  release_waiting();
  loader_ = {};
  if (classifier_) classifier_->stop();
}

}  // namespace reckon::classify
