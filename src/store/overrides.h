// What operators have set while Reckon runs, such as a drained replica, by key. It lasts across restarts.
// Of two overrides for one key the later counts. Safe to use from many threads.
// A thread of its own writes the file, so that setting one never waits for the disk.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/error.h"

namespace reckon::store {

class OperatorOverrides {
 public:
  struct Override {
    std::string value;
    int64_t time = 0;  // Microseconds since 1970.
  };
  using All = std::map<std::string, Override, std::less<>>;

  // Whether the file holds an override yet.
  struct Saving {
    bool is_pending = false;
    std::optional<Error> error;  // Of the last attempt. It is tried again every few seconds.
  };

  OperatorOverrides();

  // Reads the file, if it exists, and writes to it from now on. The overrides so far move to a new file. This waits for
  // the disk, and changes nothing if it throws a Failure.
  void keep_in(const std::string& path);
  // Called after each change, on the thread that made it.
  void on_change(std::function<void(const std::string& key)> changed) { changed_ = std::move(changed); }

  [[nodiscard]] std::string get(std::string_view key) const;  // "" if there is none.
  [[nodiscard]] std::shared_ptr<const All> all() const;

  // Both take effect at once, and are saved soon after. `set` returns the revision to ask `saving` about.
  uint64_t set(const std::vector<std::string>& keys, const std::string& value);
  void merge(const All& others);
  [[nodiscard]] Saving saving(uint64_t revision) const;

 private:
  bool take(const All& others);
  uint64_t save_soon();
  std::optional<Error> save();
  void keep_saving(const std::stop_token& stop);

  std::mutex file_mutex_;  // It is taken before the other.
  std::string path_;
  mutable std::mutex mutex_;
  std::shared_ptr<const All> all_ = std::make_shared<All>();
  uint64_t revision_ = 0;
  uint64_t tried_ = 0;
  std::optional<Error> error_;
  std::condition_variable_any wake_;
  std::function<void(const std::string&)> changed_;
  std::jthread writer_;  // Last, so that it stops first, after saving what is pending.
};

}  // namespace reckon::store
