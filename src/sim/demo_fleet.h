// Simulated replicas on loopback, for trying Reckon without a GPU. They serve chat completions only.
#pragma once

#include <deque>
#include <thread>

#include "net/server.h"

namespace reckon::sim {

class DemoFleet final : net::Handler {
 public:
  explicit DemoFleet(size_t replicas);
  ~DemoFleet() override;

  [[nodiscard]] std::vector<Url> urls() const;

 private:
  net::Task<> handle(net::Request& request) override;
  net::Task<> refuse(net::Request& request, const Error& error) override;
  net::Task<> chat(net::Request& request);
  net::Task<> close();

  net::Loop loop_;
  ByteBudget budget_;
  uint64_t replies_ = 0;
  std::deque<net::Server> servers_;
  std::jthread thread_;
};

}  // namespace reckon::sim
