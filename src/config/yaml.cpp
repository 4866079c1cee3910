#include "config/yaml.h"

#include <cstdlib>

#include "base/limits.h"
#include "base/text.h"
#include "json/writer.h"

namespace reckon::config {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

// Sizes count in 1024s whichever way the unit is spelled.
constexpr Unit kByteUnits[] = {{"", 1},      {"b", 1},      {"k", kKiB}, {"kb", kKiB}, {"kib", kKiB}, {"m", kMiB},
                               {"mb", kMiB}, {"mib", kMiB}, {"g", kGiB}, {"gb", kGiB}, {"gib", kGiB}};
constexpr Unit kTimeUnits[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
constexpr Unit kNoUnit[] = {{"", 1}};
constexpr double kLongestSeconds = 7 * 24 * 3600;

std::optional<double> parse_quantity(std::string text, std::span<const Unit> units, double least, double most) {
  std::erase(text, '_');
  const size_t end =
      parse_number<double>(text) ? text.size() : std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = parse_number<double>(std::string_view(text).substr(0, end));
  const auto unit = std::ranges::find(units, lower(trim(text.substr(end))), &Unit::name);
  if (!number || unit == units.end()) return std::nullopt;
  const double value = *number * unit->factor;
  return value >= least && value <= most ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string Node::place() const {
  return concat(*file_, line_ > 0 ? concat(", line ", line_) : "", path_.empty() ? "" : ", key " + quote(path_));
}

void Node::reject(const std::string& cause, const std::string& remedy) const {
  fail(Fault::kBadConfig, place(), cause, remedy);
}

std::span<const Node> Node::members() const {
  if (is_set() && kind_ != Kind::kMap) reject("this must hold keys", "write `key: value` lines, indented alike");
  return children_;
}

std::span<const Node> Node::items() const {
  return kind_ == Kind::kList || !is_set() ? std::span(children_) : std::span(this, 1);
}

void Node::allow(const std::vector<std::string>& keys) const {
  if (is_set() && kind_ != Kind::kMap)
    reject("this must hold keys", "write `key: value` lines with: " + join(keys, ", "));
  for (const Node& member : children_) {
    if (std::ranges::count(keys, fold_name(member.key_)) == 0)
      member.reject("there is no such key", suggest(member.key_, keys));
  }
}

const Node& Node::operator[](std::string_view key) const {
  static const Node missing;
  const auto found = std::ranges::find_if(members(), [&](const Node& member) { return fold_name(member.key_) == key; });
  return found != members().end() ? *found : missing;
}

const Node& Node::require(std::string_view key, const std::string& remedy) const {
  if (!(*this)[key].is_set()) reject(concat("it needs \"", key, "\""), remedy);
  return (*this)[key];
}

std::string Node::text() const {
  if (kind_ != Kind::kText) reject("this must be a single value", "write one value, in quotes if it holds : { or [");
  std::string expanded;
  std::string_view rest = text_;
  for (size_t start = rest.find("${"); start != std::string_view::npos; start = rest.find("${")) {
    expanded += rest.substr(0, start);
    rest.remove_prefix(start + 2);
    if (expanded.ends_with('$')) {
      expanded += '{';
      continue;
    }
    const size_t end = rest.find('}');
    if (end == std::string_view::npos)
      reject("a ${ is not closed", "write ${NAME}, or $${ for the characters themselves");
    const std::string name(rest.substr(0, end));
    const char* value = std::getenv(name.c_str());
    if (value == nullptr)
      reject("the environment variable " + quote(name) + " is not set", "set it, or write the value here");
    expanded += value;
    rest.remove_prefix(end + 1);
  }
  return std::string(trim(expanded += rest));
}

std::string Node::json() const {
  const std::string value = text();
  if (!quoted_ && (lower(value) == "true" || lower(value) == "false")) return lower(value);
  const auto number = parse_number<int64_t>(value);
  return !quoted_ && number ? concat(*number) : json::quoted(value);
}

size_t Node::choice(const std::vector<std::string>& names) const {
  const std::string value = text();
  const auto found = std::ranges::find(names, fold_name(value), fold_name);
  if (found == names.end()) reject(quote(value) + " is not one of: " + join(names, ", "), suggest(value, names));
  return static_cast<size_t>(found - names.begin());
}

bool Node::flag() const { return choice({"on", "off", "true", "false", "yes", "no"}) % 2 == 0; }

void Node::read(std::string& value) const {
  if (is_set()) value = text();
}

void Node::read(bool& value) const {
  if (is_set()) value = flag();
}

void Node::read(double& value, double least, double most) const {
  if (!is_set()) return;
  const auto number = parse_quantity(text(), kNoUnit, least, most);
  if (!number) reject(quote(text()) + " cannot be used", concat("write a number from ", least, " to ", most));
  value = *number;
}

void Node::read(size_t& value, size_t least, size_t most) const {
  if (!is_set()) return;
  const auto number = parse_quantity(text(), kNoUnit, static_cast<double>(least), static_cast<double>(most));
  if (!number || *number != std::floor(*number)) {
    reject(quote(text()) + " cannot be used", concat("write a whole number from ", least, " to ", most));
  }
  value = static_cast<size_t>(*number);
}

void Node::read_bytes(size_t& value, size_t least, size_t most) const {
  if (!is_set()) return;
  const auto bytes = parse_quantity(text(), kByteUnits, static_cast<double>(least), static_cast<double>(most));
  if (!bytes)
    reject(quote(text()) + " cannot be used",
           concat("write a size such as 64KB or 30MB, from ", least, " to ", most, " bytes"));
  value = static_cast<size_t>(*bytes);
}

void Node::read(Duration& value) const {
  if (!is_set()) return;
  const auto time = parse_quantity(text(), kTimeUnits, 1e-3, kLongestSeconds);
  if (!time) reject(quote(text()) + " cannot be used", "write a time such as 250ms, 5s or 10m, from 1ms to 168h");
  value = std::chrono::round<Duration>(std::chrono::duration<double>(*time));
}

}  // namespace reckon::config
