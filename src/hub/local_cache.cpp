#include "hub/local_cache.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/file.h"

namespace reckon::hub {

namespace fs = std::filesystem;

std::string user_cache_folder() { return environment("XDG_CACHE_HOME", environment("HOME", ".") + "/.cache"); }

std::string local_cache_folder() { return environment("RECKON_CACHE", user_cache_folder() + "/reckon"); }

void mark_used(const std::string& path, size_t most_files) {
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const auto& entry : fs::directory_iterator(fs::path(path).parent_path(), ignored)) {
    // Whatever else the folder holds is not ours to delete.
    const bool is_ours = entry.path().filename().string().starts_with("reckon-");
    if (is_ours) files.emplace_back(entry.last_write_time(ignored), entry.path());
  }
  std::ranges::sort(files, std::greater());
  for (size_t i = most_files; i < files.size(); ++i) fs::remove(files[i].second, ignored);
}

}  // namespace reckon::hub
