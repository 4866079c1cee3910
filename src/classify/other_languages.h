// The multilingual profile's classifier, beside an English one. It is loaded when text in another language first comes,
// since its encoder is a large download. Safe to use from many threads.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "config/config.h"
#include "encoder/pool.h"

namespace reckon::classify {

class Classifier;

class OtherLanguages {
 public:
  OtherLanguages(config::Classifier settings, encoder::PoolLimits limits);
  OtherLanguages(const OtherLanguages&) = delete;
  OtherLanguages& operator=(const OtherLanguages&) = delete;
  ~OtherLanguages();

  [[nodiscard]] Classifier* ready() const { return ready_; }  // Null until it has loaded.
  // Starts the loading. `go_on` is called once that has ended or has taken too long, on this thread or another.
  void load(std::function<void()> go_on = {});
  void wait_for_downloads() { has_patience_ = true; }  // For commands, which have no client to keep waiting.
  void stop();                                         // After this, it calls nobody.

 private:
  static constexpr size_t kMostWaiting = 4096;

  void keep_loading(const std::stop_token& stop);
  void release_waiting();

  config::Classifier settings_;
  encoder::PoolLimits limits_;
  std::atomic<bool> has_patience_ = false;
  std::unique_ptr<Classifier> classifier_;
  std::atomic<Classifier*> ready_ = nullptr;
  std::mutex mutex_;
  bool is_worth_waiting_ = true;
  bool is_stopped_ = false;
  std::vector<std::function<void()>> waiting_;
  std::jthread loader_;
};

}  // namespace reckon::classify
