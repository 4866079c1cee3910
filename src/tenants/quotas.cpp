#include "tenants/quotas.h"

#include <cmath>

#include "base/text.h"

namespace reckon::tenants {
namespace {

bool is_limited(const config::Quota& quota) {
  return quota.requests_per_minute + quota.tokens_per_minute + quota.concurrency > 0;
}

Quotas::Refusal over(const config::Quota& quota, size_t limit, std::string_view what, double wait) {
  const int whole = std::max(1, static_cast<int>(std::ceil(wait)));
  return {{Fault::kOverLimit, concat("the ", quota.kind(), " is over its limit of ", limit, " ", what), "",
           concat("try again in ", whole, " s")},
          whole};
}

}  // namespace

Quotas::Bucket& Quotas::bucket_of(const config::Quota& quota, Instant now) {
  Bucket& bucket = buckets_[quota.holder];
  const double minutes = std::max(0.0, seconds(now - bucket.time)) / 60;
  const auto refill = [&](double& spent, size_t limit) {
    spent = limit > 0 ? std::max(0.0, spent - minutes * static_cast<double>(limit)) : 0;
  };
  bucket.time = std::max(bucket.time, now);
  refill(bucket.requests, quota.requests_per_minute);
  refill(bucket.tokens, quota.tokens_per_minute);
  return bucket;
}

std::optional<Quotas::Refusal> Quotas::check_rates(const config::Quota& quota, const Bucket& bucket,
                                                   std::optional<size_t> tokens) {
  const auto request_limit = static_cast<double>(quota.requests_per_minute);
  const auto token_limit = static_cast<double>(quota.tokens_per_minute);
  // The other routers' latest requests are not known yet. Behind a balancer, each has had as many as this one.
  const auto others = static_cast<double>(bucket.others);
  const double unheard_requests = others * (bucket.own.requests - bucket.reported[0].requests);
  const double unheard_tokens = others * std::max(0.0, bucket.own.tokens - bucket.reported[0].tokens);
  // A prompt larger than a whole minute's allowance waits for all of it, and leaves a debt.
  const double lacking = bucket.tokens + std::min(static_cast<double>(tokens.value_or(0)), token_limit) - token_limit;
  if (request_limit > 0 && bucket.requests + unheard_requests + 1 > request_limit)
    return over(quota, quota.requests_per_minute, "requests a minute",
                60 * (bucket.requests + 1 - request_limit) / request_limit);
  if (tokens && token_limit > 0 && lacking + unheard_tokens > 0)
    return over(quota, quota.tokens_per_minute, "tokens a minute", 60 * lacking / token_limit);
  return std::nullopt;
}

std::optional<Quotas::Refusal> Quotas::open(const config::Quota& quota, Instant now, bool spends_tokens) {
  if (!is_limited(quota)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  Bucket& bucket = bucket_of(quota, now);
  if (quota.concurrency > 0 && bucket.own.open + bucket.open_elsewhere >= quota.concurrency)
    return over(quota, quota.concurrency, "requests at a time", 1);
  auto refusal = check_rates(quota, bucket, spends_tokens ? std::optional<size_t>(0) : std::nullopt);
  if (!refusal) ++bucket.own.open;
  return refusal;
}

std::optional<Quotas::Refusal> Quotas::charge(const config::Quota& quota, std::optional<size_t> tokens, Instant now) {
  if (!is_limited(quota)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  Bucket& bucket = bucket_of(quota, now);
  if (auto refusal = check_rates(quota, bucket, tokens)) return refusal;
  bucket.requests += 1;
  bucket.tokens += static_cast<double>(tokens.value_or(0));
  bucket.own.requests += 1;
  bucket.own.tokens += static_cast<double>(tokens.value_or(0));
  return std::nullopt;
}

void Quotas::release(const config::Quota& quota, double more_tokens) {
  if (!is_limited(quota)) return;
  const std::lock_guard lock(mutex_);
  Bucket& bucket = buckets_[quota.holder];
  bucket.tokens += more_tokens;
  bucket.own.tokens += more_tokens;
  --bucket.own.open;
}

Quotas::Use Quotas::own_use(const config::Quota& quota, Instant now) {
  if (!is_limited(quota)) return {};
  const std::lock_guard lock(mutex_);
  Bucket& bucket = bucket_of(quota, now);
  bucket.reported = {bucket.reported[1], bucket.own};
  return {bucket.own.requests, bucket.own.tokens, bucket.own.open, bucket.requests, bucket.tokens};
}

void Quotas::take_others_use(const config::Quota& quota, Use news, size_t others, Instant now) {
  if (!is_limited(quota)) return;
  const std::lock_guard lock(mutex_);
  Bucket& bucket = bucket_of(quota, now);
  bucket.requests = std::max(bucket.requests + news.requests, news.spent_requests);
  bucket.tokens = std::max(bucket.tokens + news.tokens, news.spent_tokens);
  bucket.open_elsewhere = news.open;
  bucket.others = others;
}

}  // namespace reckon::tenants
