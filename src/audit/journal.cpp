#include "audit/journal.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "audit/record.h"
#include "base/crypto.h"
#include "base/log.h"

namespace reckon::audit {
namespace {

namespace fs = std::filesystem;

bool is_plain_file(const std::string& path) {
  std::error_code ignored;
  return path != "-" && fs::is_regular_file(path, ignored);
}

}  // namespace

std::string key_of(const config::Config& config, bool may_create) {
  for (const std::string& given : {config.audit.key, config.tenancy.secret}) {
    if (!given.empty()) return hmac(given, "audit");
  }
  const std::string path = config.audit.path + ".key";
  if (may_create && !is_plain_file(config.audit.path)) return "";
  if (may_create && !fs::exists(path)) {
    const File file = File::create(path);
    fchmod(file.descriptor(), S_IRUSR | S_IWUSR);
    file.write(random_hex(32));
    file.sync();
  }
  return hmac(trim(read_file(path, kKiB)), "audit");
}

Journal::Journal(const config::Config& config)
    : settings_(config.audit), file_(File::append_to(settings_.path)), is_plain_file_(is_plain_file(settings_.path)) {
  key_ = key_of(config, /*may_create=*/true);
}

// One chain has one key. A log that another sealed is kept whole under a new name, which the new one begins with.
bool Journal::set_aside_if_rekeyed() {
  std::vector<std::string> files = is_plain_file_ ? files_of(settings_.path) : std::vector<std::string>();
  std::erase_if(files, [](const std::string& path) { return File::open(path).size() == 0; });
  if (files.empty() || !has_other_key(files.back(), key_)) return false;
  const std::string aside = concat(settings_.path, ".old-", random_hex(4));
  for (const std::string& path : files) {
    std::error_code problem;
    fs::rename(path, aside + path.substr(settings_.path.size()), problem);
    if (problem) fail(Fault::kSystem, "cannot set aside " + path, problem.message(), "let Reckon write to its folder");
  }
  log::warn(concat("the audit key has changed, so the log so far is now ", aside, ", and a new chain begins"));
  file_ = File::append_to(settings_.path);
  append(std::array{begin_event("rekeyed").field("earlier", fs::path(aside).filename().string()).end_object().take()});
  return true;
}

void Journal::resume(const Journal* before) {
  if (set_aside_if_rekeyed()) return;
  if (before != nullptr && before->settings_.path == settings_.path) {
    last_ = before->last_;
    opened_ = before->opened_;
    return;
  }
  if (!is_plain_file_) return;
  // Half a line, from a process that died while writing, is cut off.
  const size_t whole = MappedFile(settings_.path).bytes().rfind('\n') + 1;
  const bool is_torn = whole < file_.size() && ftruncate(file_.descriptor(), static_cast<off_t>(whole)) == 0;
  for (const std::string& path : files_of(settings_.path)) last_ = last_link(path).value_or(last_);
  if (is_torn) append(std::array{begin_event("gap").field("lost", 1).end_object().take()});
}

void Journal::append(std::span<const std::string> records) {
  Link last = last_;
  std::string lines;
  for (const std::string& record : records) lines += seal_record(record, key_, last);
  const size_t size = is_plain_file_ ? file_.size() : 0;
  try {
    file_.write(lines);
  } catch (const Failure&) {
    if (is_plain_file_) static_cast<void>(ftruncate(file_.descriptor(), static_cast<off_t>(size)) == 0);
    throw;
  }
  last_ = std::move(last);
}

void Journal::tidy() {
  if (!is_plain_file_) return;
  const WallTime now = std::chrono::system_clock::now();
  const bool is_old = settings_.keep_days > 0 && now - opened_ > 24h;
  if (file_.size() >= settings_.file_size || (is_old && file_.size() > 0)) {
    file_.sync();
    std::error_code problem;
    fs::rename(settings_.path, rotated_name(settings_.path, last_.number), problem);
    if (problem && problem != std::errc::no_such_file_or_directory)
      fail(Fault::kSystem, "cannot rotate " + settings_.path, problem.message(), "let Reckon write to its folder");
    file_ = File::append_to(settings_.path);
    opened_ = next_expiry_ = now;
  }
  if (now < next_expiry_) return;
  next_expiry_ = now + 1h;
  const std::vector<std::string> files = files_of(settings_.path);
  for (size_t i = 0; i + 1 < files.size(); ++i) {
    std::error_code ignored;
    const bool is_expired =
        settings_.keep_days > 0 &&
        fs::file_time_type::clock::now() - fs::last_write_time(files[i], ignored) > 24h * settings_.keep_days;
    if (!is_expired && (settings_.keep_files == 0 || files.size() - i <= settings_.keep_files)) break;
    // The log says so first, so that this can be told from tampering.
    append(std::array{
        begin_event("expired").field("through", last_link(files[i]).value_or(Link()).number).end_object().take()});
    fs::remove(files[i], ignored);
  }
}

}  // namespace reckon::audit
