#pragma once

#include <stop_token>
#include <string>

#include "base/error.h"
#include "hub/hub.h"

namespace reckon::hub {

// What the hub said about a file. Either may be empty.
struct Download {
  std::string digest;
  std::string commit;
};

// Each of these is one attempt. Only a kUpstream error is worth another. kNotFound means that the hub answered 404, and
// kBadConfig that it refused access.

// Asks with HEAD, which is the only place where some mirrors say these things. One that takes no HEAD says nothing.
Result<Download> look_up(const std::string& url, const Settings& settings, const std::stop_token& stop);

// Writes `url` to `path`, 16 GiB at most.
Result<Download> download(const std::string& url, const std::string& path, const Settings& settings,
                          const std::stop_token& stop);

}  // namespace reckon::hub
