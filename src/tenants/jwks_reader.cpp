#include "tenants/jwks_reader.h"

#include "base/log.h"
#include "base/text.h"
#include "base/text_file.h"

namespace reckon::tenants {
namespace {

constexpr Duration kInterval = 1min;
constexpr Duration kRetryInterval = 2s;
constexpr Duration kTimeout = 10s;

bool is_url(const std::string& jwks) { return jwks.find("://") != std::string::npos; }
size_t path_start(const std::string& url) { return std::min(url.find('/', url.find("://") + 3), url.size()); }

}  // namespace

void JwksReader::check(const config::Jwt& settings) {
  const std::string& jwks = settings.jwks;
  if (jwks.empty()) return;
  if (!is_url(jwks)) return static_cast<void>(Keyring().load(read_utf8_file(jwks, kMiB)).or_throw());
  const Url url = parse_url(jwks.substr(0, path_start(jwks))).or_throw();
  if (!url.tls && !is_loopback(url.address.host))
    fail(Fault::kBadConfig, "cannot take keys from " + jwks, "anyone on the way could change them",
         "use https, or a file");
}

void JwksReader::use(const config::Jwt& settings, net::TlsContext tls) {
  if (std::exchange(jwks_, settings.jwks) != settings.jwks) keyring_.clear();
  tls_ = std::move(tls);
  next_ = {};
  tick();
}

void JwksReader::tick() {
  if (!jwks_.empty() && !is_reading_ && Clock::now() >= next_) net::spawn(read(jwks_));
}

void JwksReader::stop() {
  jwks_.clear();
  if (call_ != nullptr) call_->cancel();
}

net::Task<> JwksReader::read(std::string jwks) {
  is_reading_ = true;
  std::string problem;
  try {
    std::string text = is_url(jwks) ? "" : read_utf8_file(jwks, kMiB);
    if (is_url(jwks)) {
      const std::string path = jwks.substr(path_start(jwks));
      const net::FetchRequest wanted{parse_url(jwks.substr(0, path_start(jwks))).or_throw(),
                                     tls_,
                                     "GET",
                                     path.empty() ? "/" : path,
                                     {"accept", "application/json"},
                                     "",
                                     kTimeout,
                                     &call_};
      net::FetchResult fetched = co_await net::fetch(pool_, wanted);
      if (fetched.status != 200) fail(Fault::kUpstream, fetched.problem(), "", "check identity.jwt.jwks");
      text = std::move(fetched.body);
    }
    if (jwks == jwks_) static_cast<void>(keyring_.load(text).or_throw());
  } catch (const Failure& failure) {
    problem = failure.error().line();
  }
  if (!std::exchange(is_failing_, !problem.empty()) && is_failing_)
    log::warn(concat("cannot read the keys at ", jwks, ", so the last ones stay: ", problem));
  next_ = Clock::now() + (is_failing_ || jwks != jwks_ ? kRetryInterval : kInterval);
  has_tried_ = true;
  is_reading_ = false;
}

}  // namespace reckon::tenants
