#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/text.h"

namespace reckon {
namespace {

[[noreturn]] void fail_with_errno(int code, std::string_view verb, const std::string& path) {
  std::string remedy = "check the path and its permissions";
  if (code == ENOSPC || code == EDQUOT) remedy = "free some disk space";
  if (code == EISDIR) remedy = "name a file, not a folder";
  fail(code == ENOENT || code == EISDIR ? Fault::kBadInput : Fault::kSystem, concat("cannot ", verb, " ", path),
       std::generic_category().message(code), remedy);
}

}  // namespace

File::File(int descriptor, std::string path, std::string_view verb) : descriptor_(descriptor), path_(std::move(path)) {
  if (descriptor_ < 0) fail_with_errno(errno, verb, path_);
}

File File::open(const std::string& path) {
  return {path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC), path, "read"};
}

File File::create(const std::string& path) {
  return {::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644), path, "write"};
}

File File::append_to(const std::string& path) {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
  return {path == "-" ? dup(STDOUT_FILENO) : ::open(path.c_str(), kFlags, 0640), path, "write"};
}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

size_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_with_errno(errno, "read", path_);
  return static_cast<size_t>(status.st_size);
}

std::string File::identity() const {
  // File times move in ticks. Once a tick has passed since the last change, any later one must show.
  constexpr std::chrono::milliseconds kTick{20};
  for (int attempt = 0; attempt < 2; ++attempt) {
    struct stat status{};
    if (fstat(descriptor_, &status) != 0) break;
    const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
    if (std::chrono::system_clock::now().time_since_epoch() - changed >= kTick) {
      return concat(status.st_ino, " ", status.st_size, " ", changed.count());
    }
    std::this_thread::sleep_for(kTick);
  }
  return "";
}

size_t File::read_some(std::span<char> into) const {
  for (;;) {
    const ssize_t got = read(descriptor_, into.data(), into.size());
    if (got >= 0) return static_cast<size_t>(got);
    if (errno != EINTR) fail_with_errno(errno, "read", path_);
  }
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = ::write(descriptor_, bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) fail_with_errno(errno, "write", path_);
    if (put > 0) bytes.remove_prefix(static_cast<size_t>(put));
  }
}

void File::sync() const {
  if (fsync(descriptor_) != 0) fail_with_errno(errno, "write", path_);
}

MappedFile::MappedFile(const std::string& path) : file_(File::open(path)) {
  const size_t size = file_.size();
  if (size == 0) return;
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file_.descriptor(), 0);
  if (start == MAP_FAILED) fail_with_errno(errno, "read", path);
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::release_pages() const {
  if (!bytes_.empty()) madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

std::string read_file(const std::string& path, size_t max_bytes) {
  const File file = File::open(path);
  std::string bytes;
  bytes.reserve(std::min(file.size(), max_bytes));
  std::string block(size_t{1} << 16, '\0');
  while (const size_t got = file.read_some(block)) {
    if (bytes.size() + got > max_bytes) {
      fail(Fault::kTooLarge, concat("cannot read ", path), concat("it is larger than ", max_bytes, " bytes"),
           "check that it is the right file, or split it");
    }
    bytes.append(block, 0, got);
  }
  return bytes;
}

void replace_file(const std::string& path, const std::vector<std::string_view>& pieces) {
  std::error_code ignored;  // Creating the file reports a missing folder better.
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  const std::string draft = concat(path, ".", std::random_device()(), ".tmp");
  try {
    const File file = File::create(draft);
    for (const std::string_view piece : pieces) file.write(piece);
    file.sync();
    if (rename(draft.c_str(), path.c_str()) != 0) fail_with_errno(errno, "write", path);
  } catch (const Failure&) {
    unlink(draft.c_str());
    throw;
  }
}

std::string shipped_path(const std::string& name) {
  std::error_code ignored;
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  return std::filesystem::exists(prefix / "CMakeLists.txt", ignored) && std::filesystem::exists(prefix / name, ignored)
             ? prefix / name
             : prefix / "share/reckon" / name;
}

std::string environment(const std::string& name, const std::string& fallback) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr && *value != '\0' ? value : fallback;
}

}  // namespace reckon
