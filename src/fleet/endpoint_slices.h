// What Kubernetes has said of one Service's EndpointSlices.
#pragma once

#include <map>

#include "json/document.h"

namespace reckon::fleet {

class EndpointSlices {
 public:
  bool take_list(std::string_view text);   // False if it is none.
  bool take_event(std::string_view line);  // False if the watch cannot go on, as when its version has expired.

  [[nodiscard]] const std::string& version() const { return version_; }
  // Those that are ready or, if none is, those that are terminating but still serve. Sorted.
  [[nodiscard]] std::vector<std::string> addresses() const;

 private:
  struct Slice {
    bool is_ipv6 = false;
    std::vector<std::string> ready;
    std::vector<std::string> leaving;
  };

  void put(json::Value slice);

  std::map<std::string, Slice> slices_;
  std::string version_;
};

}  // namespace reckon::fleet
