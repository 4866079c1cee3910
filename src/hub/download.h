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

// One attempt to write `url` to `path`, 16 GiB at most. Only a kUpstream error is worth another.
Result<Download> download(const std::string& url, const std::string& path, const Settings& settings,
                          const std::stop_token& stop);

}  // namespace reckon::hub
