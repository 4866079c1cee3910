// Made-up conversations, a few a second, so that a demonstration has something to show.
#pragma once

#include <thread>

#include "base/hash.h"
#include "net/fetch.h"

namespace reckon::sim {

class DemoTraffic {
 public:
  explicit DemoTraffic(Url router);
  ~DemoTraffic();

 private:
  net::Task<> keep_sending();

  Url router_;
  net::Loop loop_;
  net::ConnectionPool pool_{loop_};
  Random random_{1};
  size_t sending_ = 0;
  bool is_closing_ = false;
  std::jthread thread_;
};

}  // namespace reckon::sim
