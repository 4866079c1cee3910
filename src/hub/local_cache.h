// Reckon's own cache folder, for what it can always work out again.
#pragma once

#include <string>

namespace reckon::hub {

// $XDG_CACHE_HOME, or ~/.cache.
std::string user_cache_folder();

// $RECKON_CACHE, or reckon/ in the above.
std::string local_cache_folder();

// Notes that the file was just used, and deletes all but the `most_files` most recently used in its folder.
void mark_used(const std::string& path, size_t most_files);

}  // namespace reckon::hub
