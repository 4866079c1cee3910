// Files by descriptor. Every function throws a Failure that names the path.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace reckon {

class File {
 public:
  static File open(const std::string& path);  // "-" is standard input.
  static File create(const std::string& path);
  static File append_to(const std::string& path);  // "-" is standard output.

  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}
  File& operator=(File&& other) noexcept;
  ~File();

  [[nodiscard]] size_t size() const;
  // Changes when the file is written to or replaced. Empty if that cannot be told, as while it is being written.
  [[nodiscard]] std::string identity() const;
  [[nodiscard]] size_t read_some(std::span<char> into) const;  // 0 at the end.
  void write(std::string_view bytes) const;
  void sync() const;
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  File(int descriptor, std::string path, std::string_view verb);

  int descriptor_;
  std::string path_;
};

class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

  [[nodiscard]] std::string identity() const { return file_.identity(); }

  // Takes the pages read so far out of this process's resident memory. They stay readable.
  void release_pages() const;

 private:
  File file_;
  std::string_view bytes_;
};

std::string read_file(const std::string& path, size_t max_bytes);

// Readers see the old content or the new, never a part. Creates the folder if need be.
void replace_file(const std::string& path, const std::vector<std::string_view>& pieces);

// Where a file or folder that comes with the program is: in its installation's share/reckon, or else in its checkout.
std::string shipped_path(const std::string& name);

// The variable's value, or the fallback when it is unset or empty.
std::string environment(const std::string& name, const std::string& fallback = "");

}  // namespace reckon
