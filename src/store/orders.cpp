#include "store/orders.h"

#include <filesystem>

#include "base/file.h"
#include "base/limits.h"
#include "json/document.h"
#include "json/writer.h"

namespace reckon::store {
namespace {

constexpr int kFormatVersion = 1;

}  // namespace

void Orders::keep_in(const std::string& path) {
  All stored;
  if (std::error_code ignored; std::filesystem::exists(path, ignored)) {
    const std::string text = read_file(path, 64 * kMiB);
    const auto document = json::Document::parse(text);
    const auto version = document ? document->root()["version"].integer() : std::nullopt;
    if (!version || *version > kFormatVersion) {
      fail(Fault::kBadConfig, "cannot read the state in " + path, version ? "a newer Reckon wrote it" : "it is damaged",
           version ? "upgrade Reckon"
                   : "restore it; without it, forgotten tenants get their old salts back and quarantines end");
    }
    for (const auto [key, order] : document->root()["orders"].members())
      stored[key.string()] = {order["value"].string(), order["time"].integer().value_or(0)};
  }
  merge(stored);
  const std::lock_guard lock(file_mutex_);
  path_ = path;
}

std::shared_ptr<const Orders::All> Orders::all() const {
  const std::lock_guard lock(mutex_);
  return all_;
}

std::string Orders::get(std::string_view key) const {
  const std::shared_ptr<const All> orders = all();
  const auto found = orders->find(key);
  return found != orders->end() ? found->second.value : "";
}

void Orders::give(const std::vector<std::string>& keys, const std::string& value) {
  const int64_t now = std::chrono::system_clock::now().time_since_epoch() / 1us;
  const std::shared_ptr<const All> orders = all();
  All given;
  for (const std::string& key : keys)
    given[key] = {value, orders->contains(key) ? std::max(now, orders->at(key).time + 1) : now};
  merge(given);
}

void Orders::merge(const All& others) {
  std::vector<std::string> changed;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, order] : others) {
      const auto own = all_->find(key);
      if (own == all_->end() || std::tie(own->second.time, own->second.value) < std::tie(order.time, order.value))
        changed.push_back(key);
    }
    if (changed.empty()) return;
    auto next = std::make_shared<All>(*all_);
    for (const std::string& key : changed) (*next)[key] = others.at(key);
    all_ = std::move(next);
  }
  for (const std::string& key : changed) {
    if (changed_) changed_(key);
  }
  save();
}

void Orders::save() {
  const std::lock_guard lock(file_mutex_);
  if (path_.empty()) return;
  json::Writer out;
  out.begin_object().field("version", kFormatVersion).key("orders").begin_object();
  const std::shared_ptr<const All> orders = all();
  for (const auto& [key, order] : *orders)
    out.key(key).begin_object().field("value", order.value).field("time", order.time).end_object();
  replace_file(path_, {out.end_object().end_object().take(), "\n"});
}

}  // namespace reckon::store
