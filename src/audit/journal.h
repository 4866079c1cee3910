// The log's files: sealing, rotation and retention. For one thread.
#pragma once

#include <span>

#include "audit/chain.h"
#include "base/file.h"
#include "config/config.h"

namespace reckon::audit {

// audit.key, or else the secret, or else the file PATH.key, which `may_create` makes. Throws a Failure.
std::string key_of(const config::Config& config, bool may_create);

class Journal {
 public:
  explicit Journal(const config::Config& config);  // Opens the file, or throws a Failure.

  // Finds where the chain stands: in the files, or for a file that was moved away, where `before` left it.
  void resume(const Journal* before);
  // All of them or, with a Failure, none.
  void append(std::span<const std::string> records);
  // Rotates the file and deletes old ones, if it is time. Throws a Failure.
  void tidy();

  [[nodiscard]] bool must_not_lose() const { return settings_.refuses_on_failure; }

 private:
  bool set_aside_if_rekeyed();

  config::Audit settings_;
  std::string key_;
  File file_;
  bool is_plain_file_;
  Link last_;
  WallTime opened_ = std::chrono::system_clock::now();
  WallTime next_expiry_;
};

}  // namespace reckon::audit
