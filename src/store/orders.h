// What operators have ordered while Reckon runs, by key: it lasts across restarts, and routers can pass it on.
// Of two orders for one key the later counts. Safe to use from many threads.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace reckon::store {

class Orders {
 public:
  struct Order {
    std::string value;
    int64_t time = 0;  // Microseconds since 1970.
  };
  using All = std::map<std::string, Order, std::less<>>;

  // Reads the file, if it exists, and writes to it from now on. Throws a Failure.
  void keep_in(const std::string& path);
  // Called after each change, on the thread that made it.
  void on_change(std::function<void(const std::string& key)> changed) { changed_ = std::move(changed); }

  [[nodiscard]] std::string get(std::string_view key) const;  // "" if there is none.
  [[nodiscard]] std::shared_ptr<const All> all() const;

  // Both take effect even if the file cannot be written, and then throw a Failure.
  void give(const std::vector<std::string>& keys, const std::string& value);
  void merge(const All& others);

 private:
  void save();

  mutable std::mutex mutex_;
  std::mutex file_mutex_;
  std::string path_;
  std::shared_ptr<const All> all_ = std::make_shared<All>();
  std::function<void(const std::string&)> changed_;
};

}  // namespace reckon::store
