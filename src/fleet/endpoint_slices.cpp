#include "fleet/endpoint_slices.h"

#include <set>

#include "base/network.h"

namespace reckon::fleet {

void EndpointSlices::put(json::Value slice) {
  Slice read{slice["addressType"].equals("IPv6")};
  for (const json::Value endpoint : slice["endpoints"].items()) {
    const std::string address = endpoint["addresses"].at(0).string();
    const json::Value conditions = endpoint["conditions"];
    if (!Network::parse(address)) continue;
    if (conditions["terminating"].is_true()) {
      if (!conditions["serving"].is_false()) read.leaving.push_back(address);
    } else if (!conditions["ready"].is_false()) {
      read.ready.push_back(address);
    }
  }
  slices_[slice["metadata"]["name"].string()] = std::move(read);
}

bool EndpointSlices::take_list(std::string_view text) {
  const auto list = json::Document::parse(text);
  if (!list || !list->root()["kind"].equals("EndpointSliceList")) return false;
  slices_.clear();
  for (const json::Value slice : list->root()["items"].items()) put(slice);
  version_ = list->root()["metadata"]["resourceVersion"].string();
  return true;
}

bool EndpointSlices::take_event(std::string_view line) {
  const auto event = json::Document::parse(line);
  if (!event || event->root()["type"].equals("ERROR")) return false;
  const json::Value type = event->root()["type"];
  const json::Value slice = event->root()["object"];
  if (type.equals("ADDED") || type.equals("MODIFIED")) put(slice);
  if (type.equals("DELETED")) slices_.erase(slice["metadata"]["name"].string());
  version_ = slice["metadata"]["resourceVersion"].string();
  return true;
}

std::vector<std::string> EndpointSlices::addresses() const {
  // A pod with both kinds of address is in two slices.
  std::array<std::set<std::string>, 4> by_preference;
  for (const auto& [name, slice] : slices_) {
    by_preference[slice.is_ipv6 ? 1 : 0].insert(slice.ready.begin(), slice.ready.end());
    by_preference[slice.is_ipv6 ? 3 : 2].insert(slice.leaving.begin(), slice.leaving.end());
  }
  for (const std::set<std::string>& found : by_preference) {
    if (!found.empty()) return {found.begin(), found.end()};
  }
  return {};
}

}  // namespace reckon::fleet
