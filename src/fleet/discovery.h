// Finds replicas through DNS and Kubernetes. A source that cannot be read keeps its last answer. Runs on one loop.
#pragma once

#include "config/config.h"
#include "fleet/endpoint_slices.h"
#include "net/fetch.h"

namespace reckon::fleet {

class Discovery {
 public:
  Discovery(net::Loop& loop, std::function<void()> changed) : loop_(loop), pool_(loop), changed_(std::move(changed)) {}

  void watch(const config::Config& config);
  void stop() { watch({}); }

  // The configured models, with the replicas that their sources have given.
  [[nodiscard]] std::vector<config::Model> models() const;
  [[nodiscard]] size_t failing() const;
  [[nodiscard]] bool has_tried_all() const;
  [[nodiscard]] bool is_idle() const { return running_ == 0; }

 private:
  struct Reader;

  net::Task<> keep_reading(std::shared_ptr<Reader> reader);
  net::Task<> look_up(Reader& reader);
  net::Task<> list_and_watch(Reader& reader);
  net::Task<bool> watch_once(Reader& reader, const net::FetchRequest& wanted, EndpointSlices& slices);
  void take(Reader& reader, std::vector<std::string> addresses);

  net::Loop& loop_;
  net::ConnectionPool pool_;
  std::function<void()> changed_;
  std::vector<config::Model> configured_;
  config::Kubernetes kubernetes_;
  Duration dns_interval_{};
  std::map<std::string, std::shared_ptr<Reader>> readers_;
  size_t running_ = 0;
};

}  // namespace reckon::fleet
