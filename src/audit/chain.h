// Each line ends with its number, the seal of the line before, and its own seal: a keyed hash of all that precedes
// that.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "json/document.h"

namespace reckon::audit {

struct Link {
  uint64_t number = 0;
  std::string seal;
};

// Turns a JSON object into the next line, and moves `last` on.
std::string seal_record(std::string_view record, std::string_view key, Link& last);
// Whether a file has records, of which neither the first nor the last is sealed with this key.
bool has_other_key(const std::string& path, std::string_view key);
// Of the last whole line of a file that has one.
std::optional<Link> last_link(const std::string& path);

// The rotated files of the log at `path`, oldest first, and then that file if it exists.
std::vector<std::string> files_of(const std::string& path);
std::string rotated_name(const std::string& path, uint64_t last_number);

// Calls visit(line, file, number) for each whole line until it returns false. These throw a Failure if a file is
// unreadable.
void for_each_line(const std::vector<std::string>& files,
                   const std::function<bool(std::string_view, const std::string&, size_t)>& visit);

struct Verification {
  size_t records = 0;
  size_t lost = 0;  // As the log itself says.
  Link last;
  std::string problem;  // The first, with its place. Empty if there is none.
};
Verification verify(const std::vector<std::string>& files, std::string_view key);

struct Query {
  std::string since;  // Beginnings of RFC 3339 times in UTC.
  std::string until;
  std::string replica;
  std::vector<std::pair<std::string, std::string>> equal{};  // Dotted paths and their values.

  [[nodiscard]] bool matches(json::Value record) const;
};
bool is_time(std::string_view text);

}  // namespace reckon::audit
