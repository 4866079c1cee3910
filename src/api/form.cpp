#include "api/form.h"

#include <cstring>

#include "base/text.h"

namespace reckon::api {
namespace {

constexpr size_t kLongestBoundary = 70;
constexpr size_t kLongestPartHeaders = 1024;

// memmem takes linear time on any input, which string_view::find does not.
size_t find(std::string_view text, std::string_view wanted) {
  const void* found = memmem(text.data(), text.size(), wanted.data(), wanted.size());
  return found != nullptr ? static_cast<size_t>(static_cast<const char*>(found) - text.data()) : std::string_view::npos;
}

std::string_view parameter(std::string_view header, std::string_view name) {
  for (std::string_view part : split(header, ';')) {
    part = trim(part);
    if (part.size() <= name.size() || !same_ignoring_case(part.substr(0, name.size()), name) ||
        part[name.size()] != '=')
      continue;
    part.remove_prefix(name.size() + 1);
    return part.size() >= 2 && part.front() == '"' && part.back() == '"' ? part.substr(1, part.size() - 2) : part;
  }
  return {};
}

bool is_named(std::string_view headers, std::string_view name) {
  return std::ranges::any_of(split(headers, '\n'), [&](std::string_view line) {
    return lower(line).starts_with("content-disposition:") && parameter(line, "name") == name;
  });
}

}  // namespace

std::vector<std::string_view> find_form_fields(std::string_view content_type, std::string_view body,
                                               std::string_view name) {
  const std::string_view boundary = parameter(content_type, "boundary");
  if (boundary.empty() || boundary.size() > kLongestBoundary) return {};
  const std::string delimiter = concat("\r\n--", boundary);
  std::vector<std::string_view> fields;
  for (size_t end = find(body, delimiter); end != std::string_view::npos; end = find(body, delimiter)) {
    const std::string_view part = body.substr(0, end);
    const size_t gap = find(part.substr(0, kLongestPartHeaders), "\r\n\r\n");
    if (gap != std::string_view::npos && is_named(part.substr(0, gap), name)) fields.push_back(part.substr(gap + 4));
    body.remove_prefix(end + delimiter.size());
  }
  return fields;
}

}  // namespace reckon::api
