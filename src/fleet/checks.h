// Tests of what a replica really does, by sending it a few small requests.
#pragma once

#include "fleet/catalog.h"
#include "fleet/kv_feed.h"
#include "net/fetch.h"

namespace reckon::fleet {

struct Finding {
  std::optional<bool> works;  // Nothing: it cannot be told.
  std::string detail;
};

// Its arguments must outlast it.
class Checker {
 public:
  Checker(net::ConnectionPool& pool, const Url& url, net::TlsContext tls, const Model& model, const Dialect& dialect,
          net::HttpCall** call = nullptr)
      : pool_(pool), url_(url), tls_(std::move(tls)), model_(model), dialect_(dialect), call_(call) {}

  net::Task<net::FetchResult> ask(std::string path, std::string body, Duration timeout);

  // One prompt under a salt twice, and then under another: a hit, and then none.
  net::Task<Finding> salt();
  // The prompt must come out differently with thinking off and on.
  net::Task<Finding> reasoning_switch();
  // One for each of the ranks with these labels, whose `events` is empty if it publishes none.
  net::Task<std::vector<KvFeed::Source>> kv_sources(std::vector<uint32_t> labels);
  net::Task<Finding> kv_events(net::Loop& loop);

 private:
  net::Task<Result<int64_t>> cached_tokens(std::string text, std::string salt);

  net::ConnectionPool& pool_;
  const Url& url_;
  net::TlsContext tls_;
  const Model& model_;
  const Dialect& dialect_;
  net::HttpCall** call_;
};

}  // namespace reckon::fleet
