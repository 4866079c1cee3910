// One stored reply. It never changes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/ids.h"

namespace reckon::cache {

struct Entry {
  std::string id;  // The hash of its request.
  TenantId tenant = TenantId::kAnonymous;
  WallTime stored;
  std::string reply;  // Whole, in its request's API, and with any masked values still masked.

  // These three are empty unless it may also answer a rewording.
  std::string partition{};  // The hash of its request without the question.
  std::string question{};
  std::vector<int8_t> embedding{};

  // With the tables that point to it.
  [[nodiscard]] size_t bytes() const { return 640 + reply.size() + question.size() + embedding.size(); }
};

using EntryPtr = std::shared_ptr<const Entry>;

// The form in which routers share an entry. Reading gives null for anything else, such as a later version.
std::string write_entry(const Entry& entry);
EntryPtr read_entry(std::string_view text);

}  // namespace reckon::cache
