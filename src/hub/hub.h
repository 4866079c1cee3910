// Finds a model's files: in a folder, in the Hugging Face cache, or by downloading them into that cache.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace reckon::hub {

constexpr std::string_view kDefaultEncoder = "sentence-transformers/all-MiniLM-L6-v2";

struct Settings {
  std::string endpoint;
  std::string cache;
  std::string token;
  std::string certificates;
  bool offline = false;
  long stall_seconds = 60;

  // HF_ENDPOINT, HF_HUB_CACHE, HF_HOME, HF_TOKEN, HF_HUB_OFFLINE, HF_HUB_DOWNLOAD_TIMEOUT and SSL_CERT_FILE.
  // Without HF_TOKEN, the token is the one that `hf auth login` saved, in HF_TOKEN_PATH or $HF_HOME/token.
  static Settings from_environment();
};

class Model {
 public:
  // `source` is a folder, "owner/name" or "owner/name@revision". A stop request ends a download.
  explicit Model(std::string source, Settings settings = Settings::from_environment(), std::stop_token stop = {});

  // The path of a whole, verified copy. A damaged one in the cache is fetched again. Throws a Failure.
  std::string file(const std::string& name);

  // Nothing if the model has no such file. Once a hub has answered 404, it is not asked again.
  std::optional<std::string> optional_file(const std::string& name);

  [[nodiscard]] bool is_folder() const { return id_.empty(); }
  [[nodiscard]] const std::string& source() const { return source_; }

 private:
  [[nodiscard]] std::string snapshot_path(const std::string& name) const;
  [[nodiscard]] std::string pinned_digest(const std::string& name) const;
  [[nodiscard]] std::string stored_commit() const;
  [[nodiscard]] std::string own_repository() const;
  std::string fetch_with_retries(const std::string& name);
  std::string fetch(const std::string& name);
  void choose_snapshot(const std::string& commit);

  std::string source_;
  Settings settings_;
  std::stop_token stop_;
  std::string id_;  // Empty for a folder.
  std::string revision_;
  // All files come from this commit. It is empty until known, and the revision's name if the hub names no commit.
  std::string snapshot_;
  std::string repository_;
};

}  // namespace reckon::hub
