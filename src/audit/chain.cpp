#include "audit/chain.h"

#include <re2/re2.h>

#include <filesystem>

#include "base/crypto.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "json/splice.h"

namespace reckon::audit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSealDigits = 32;
constexpr std::string_view kSealStart = R"(,"seal":")";
constexpr size_t kSealBytes = kSealStart.size() + kSealDigits + 2;
constexpr size_t kNumberDigits = 16;

std::string seal_of(std::string_view text, std::string_view key) { return hmac(key, text).substr(0, kSealDigits); }

std::optional<std::string> genuine_seal(std::string_view line, std::string_view key) {
  const std::string_view sealed = line.substr(0, line.size() - std::min(line.size(), kSealBytes));
  std::string seal = seal_of(sealed, key);
  return line.substr(sealed.size()) == concat(kSealStart, seal, "\"}") ? std::optional(std::move(seal)) : std::nullopt;
}

std::optional<Link> link_of(std::string_view line) {
  const auto document = json::Document::parse(line);
  const auto number = document ? document->root()["number"].integer() : std::nullopt;
  return number ? std::optional(Link{static_cast<uint64_t>(*number), document->root()["seal"].string()}) : std::nullopt;
}

class Verifier {
 public:
  explicit Verifier(std::string_view key) : key_(key) {}

  bool read(std::string_view line, const std::string& place) {
    const auto document = json::Document::parse(line);
    const json::Value record = document ? document->root() : json::Value();
    const auto number = static_cast<uint64_t>(record["number"].integer().value_or(0));
    const std::string seal = genuine_seal(line, key_).value_or("");
    const bool is_genuine = !seal.empty();
    if (missing_) {
      if (is_genuine && number == *missing_)
        result_.problem = concat(missing_place_, ": record ", *missing_, " was moved from here to ", place);
      return !is_genuine || number != *missing_;
    }
    if (!is_genuine) {
      result_.problem = result_.records == 0 ? place + ": the first record was changed, or the key is another"
                                             : concat(place, ": record ", result_.last.number + 1,
                                                      " was changed, or this line was added");
    } else if (result_.records == 0) {
      first_ = number;
      missing_place_ = place;
    } else if (number > result_.last.number + 1) {
      missing_ = result_.last.number + 1;
      missing_place_ = place;
      result_.problem = concat(place, ": record ", *missing_, " was removed");
      return true;
    } else if (number <= result_.last.number || !record["after"].equals(result_.last.seal)) {
      result_.problem = concat(place, ": record ", number, " is repeated, out of order or from another log");
    }
    if (!result_.problem.empty()) return false;
    if (record["event"].equals("gap")) result_.lost += static_cast<size_t>(record["lost"].integer().value_or(0));
    if (record["event"].equals("expired"))
      expired_ = std::max(expired_, static_cast<uint64_t>(record["through"].integer().value_or(0)));
    ++result_.records;
    result_.last = {number, seal};
    return true;
  }

  Verification finish() {
    if (result_.problem.empty() && first_ > expired_ + 1)
      result_.problem =
          concat(missing_place_, ": record ", expired_ + 1, " was removed, or is in a file that was not given");
    return result_;
  }

 private:
  std::string_view key_;
  Verification result_;
  uint64_t first_ = 0;
  uint64_t expired_ = 0;
  std::optional<uint64_t> missing_;  // Then the rest is read only to see if it comes later.
  std::string missing_place_;
};

}  // namespace

std::string seal_record(std::string_view record, std::string_view key, Link& last) {
  std::string line =
      concat(record.substr(0, record.size() - 1), R"(,"number":)", ++last.number, R"(,"after":")", last.seal, '"');
  last.seal = seal_of(line, key);
  append(line, kSealStart, last.seal, "\"}\n");
  return line;
}

bool has_other_key(const std::string& path, std::string_view key) {
  const MappedFile file(path);
  const size_t end = file.bytes().rfind('\n');
  if (end == std::string_view::npos) return false;
  const std::string_view text = file.bytes().substr(0, end);
  return !genuine_seal(text.substr(0, text.find('\n')), key) && !genuine_seal(text.substr(text.rfind('\n') + 1), key);
}

std::optional<Link> last_link(const std::string& path) {
  const MappedFile file(path);
  std::string_view text = file.bytes().substr(0, file.bytes().rfind('\n') + 1);
  if (text.empty()) return std::nullopt;
  text.remove_suffix(1);
  return link_of(text.substr(text.rfind('\n') + 1));
}

std::string rotated_name(const std::string& path, uint64_t last_number) {
  const std::string digits = concat(last_number);
  return concat(path, ".", std::string(kNumberDigits - std::min(kNumberDigits, digits.size()), '0'), digits);
}

std::vector<std::string> files_of(const std::string& path) {
  std::vector<std::string> files;
  if (path.empty()) return files;
  std::error_code ignored;
  const std::string prefix = fs::path(path).filename().string() + ".";
  for (const auto& entry : fs::directory_iterator(fs::absolute(path).parent_path(), ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name.size() == prefix.size() + kNumberDigits &&
        parse_number<uint64_t>(name.substr(prefix.size()))) {
      files.push_back(concat(path, name.substr(prefix.size() - 1)));
    }
  }
  std::ranges::sort(files);
  if (fs::is_regular_file(path, ignored)) files.push_back(path);
  return files;
}

// A last line without its end is being written, or was when the process died.
void for_each_line(const std::vector<std::string>& files,
                   const std::function<bool(std::string_view, const std::string&, size_t)>& visit) {
  for (const std::string& path : files) {
    const File file = File::open(path);
    std::string held;
    std::string piece(kMiB, '\0');
    size_t number = 0;
    while (const size_t got = file.read_some(piece)) {
      std::string_view rest = held.append(piece, 0, got);
      for (size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
        if (!visit(rest.substr(0, end), path, ++number)) return;
        rest.remove_prefix(end + 1);
      }
      held = std::string(rest.substr(0, 16 * kMiB));
    }
  }
}

Verification verify(const std::vector<std::string>& files, std::string_view key) {
  Verifier verifier(key);
  for_each_line(files, [&](std::string_view line, const std::string& path, size_t number) {
    return verifier.read(line, concat(path, ", line ", number));
  });
  return verifier.finish();
}

bool is_time(std::string_view text) {
  return RE2::FullMatch(text, R"(\d{4}-\d\d-\d\d(T\d\d(:\d\d(:\d\d(\.\d{1,3})?)?)?Z?)?)");
}

bool Query::matches(json::Value record) const {
  const std::string time = record["time"].string();
  const auto against = [&](std::string_view bound) {
    bound = bound.substr(0, bound.find('Z'));
    return time.compare(0, bound.size(), bound);
  };
  bool was_there = replica.empty() || record["replica"].equals(replica);
  for (const json::Value tried : record["tried"].items()) was_there = was_there || tried.equals(replica);
  return was_there && against(since) >= 0 && against(until) <= 0 && std::ranges::all_of(equal, [&](const auto& wanted) {
           const json::Value value = json::find(record, wanted.first);
           return value.equals(wanted.second) || value.raw() == wanted.second;
         });
}

}  // namespace reckon::audit
