#include "hub/download.h"

#include <curl/curl.h>

#include <memory>
#include <optional>

#include "base/file.h"
#include "base/text.h"

namespace reckon::hub {
namespace {

constexpr size_t kMaxFileBytes = size_t{16} << 30;
constexpr long kConnectSeconds = 5;
constexpr long kMaxRedirects = 8;
constexpr long kStalledBytesPerSecond = 1024;

struct Transfer {
  std::optional<File> file;  // None for HEAD.
  std::stop_token stop;
  size_t bytes = 0;
  long status = 0;
  std::optional<Error> local_problem{};
  std::string etag{};
  Download facts{};
};

size_t on_data(char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    if (transfer.file) transfer.file->write({data, size});
  } catch (const Failure& failure) {
    transfer.local_problem = failure.error();
    return 0;
  }
  return (transfer.bytes += size) <= kMaxFileBytes ? size : 0;
}

// The hub describes a large file in its redirect; the storage behind it has tags of its own.
size_t on_header(char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  const std::string line = lower(trim({data, size}));
  std::string value(trim(std::string_view(line).substr(line.find(':') + 1)));
  if (value.starts_with("w/")) value.erase(0, 2);
  std::erase(value, '"');
  if (line.starts_with("x-linked-etag:")) transfer.facts.digest = value;
  if (line.starts_with("x-repo-commit:")) transfer.facts.commit = value;
  if (line.starts_with("etag:")) transfer.etag = value;
  return size;
}

int on_progress(void* context, curl_off_t /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
                curl_off_t /*unused*/) {
  return static_cast<Transfer*>(context)->stop.stop_requested() ? 1 : 0;
}

Error describe(const std::string& url, CURLcode code, long status) {
  const std::string what = "cannot download " + url;
  if (status == 401 || status == 403) {
    return {Fault::kBadConfig, what, concat("the hub answered ", status),
            "check the model's name, set HF_TOKEN to a token that may read it, or name a folder that holds it"};
  }
  if (status == 404) {
    return {Fault::kNotFound, what, "the hub answered 404",
            "check the model's name, set HF_TOKEN if it is private, or name a folder that holds it"};
  }
  return {Fault::kUpstream, what, status >= 400 ? concat("the hub answered ", status) : curl_easy_strerror(code),
          "check the network, HF_ENDPOINT and SSL_CERT_FILE, or name a folder that holds the model"};
}

Result<Download> perform(const std::string& url, const Settings& settings, Transfer& transfer) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl.get(), option, value); };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_NOBODY, transfer.file ? 0L : 1L);
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, "reckon");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, kMaxRedirects);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, kStalledBytesPerSecond);
  set(CURLOPT_LOW_SPEED_TIME, settings.stall_seconds);
  set(CURLOPT_WRITEFUNCTION, on_data);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_HEADERFUNCTION, on_header);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, on_progress);
  set(CURLOPT_XFERINFODATA, &transfer);
  if (!settings.certificates.empty()) set(CURLOPT_CAINFO, settings.certificates.c_str());
  if (!settings.token.empty()) {  // libcurl does not pass it on to another host.
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, settings.token.c_str());
  }

  const CURLcode code = curl_easy_perform(curl.get());
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &transfer.status);
  if (transfer.local_problem) return *transfer.local_problem;
  if (code != CURLE_OK) return describe(url, code, transfer.status);
  if (transfer.file) transfer.file->sync();
  if (transfer.facts.digest.empty()) transfer.facts.digest = transfer.etag;
  return transfer.facts;
}

}  // namespace

Result<Download> look_up(const std::string& url, const Settings& settings, const std::stop_token& stop) {
  Transfer transfer{std::nullopt, stop};
  Result<Download> reply = perform(url, settings, transfer);
  // Storage behind a redirect may have signed its address for GET alone. If access is really refused, GET says so.
  if (transfer.status == 403 || transfer.status == 405 || transfer.status == 501) return transfer.facts;
  return reply;
}

Result<Download> download(const std::string& url, const std::string& path, const Settings& settings,
                          const std::stop_token& stop) {
  Transfer transfer{File::create(path), stop};
  return perform(url, settings, transfer);
}

}  // namespace reckon::hub
