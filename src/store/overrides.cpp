#include "store/overrides.h"

#include <filesystem>

#include "base/clock.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text_file.h"
#include "json/document.h"
#include "json/writer.h"

namespace reckon::store {
namespace {

constexpr int kFormatVersion = 1;
constexpr Duration kBetweenSaves = 2s;  // After one has failed.

OperatorOverrides::All read_orders(const std::string& path) {
  OperatorOverrides::All stored;
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return stored;
  const std::string text = read_utf8_file(path, 64 * kMiB);
  const auto document = json::Document::parse(text);
  const auto version = document ? document->root()["version"].integer() : std::nullopt;
  if (!version || *version > kFormatVersion) {
    fail(Fault::kBadConfig, "cannot read the state in " + path, version ? "a newer Reckon wrote it" : "it is damaged",
         version ? "upgrade Reckon"
                 : "restore it; without it, forgotten tenants get their old salts back and quarantines end");
  }
  for (const auto [key, entry] : document->root()["orders"].members())
    stored[key.string()] = {entry["value"].string(), entry["time"].integer().value_or(0)};
  return stored;
}

void write_orders(const std::string& path, const OperatorOverrides::All& overrides) {
  json::Writer out;
  out.begin_object().field("version", kFormatVersion).key("orders").begin_object();
  for (const auto& [key, entry] : overrides)
    out.key(key).begin_object().field("value", entry.value).field("time", entry.time).end_object();
  replace_file(path, {out.end_object().end_object().take(), "\n"});
}

// The keys for which `others` has the later override.
std::vector<std::string> later_keys(const OperatorOverrides::All& own, const OperatorOverrides::All& others) {
  std::vector<std::string> keys;
  for (const auto& [key, entry] : others) {
    const auto known = own.find(key);
    if (known == own.end() || std::tie(known->second.time, known->second.value) < std::tie(entry.time, entry.value))
      keys.push_back(key);
  }
  return keys;
}

}  // namespace

OperatorOverrides::OperatorOverrides() : writer_([this](const std::stop_token& stop) { keep_saving(stop); }) {}

void OperatorOverrides::keep_in(const std::string& path) {
  const std::lock_guard lock(file_mutex_);
  All stored = read_orders(path);
  const std::shared_ptr<const All> own = all();
  const std::vector<std::string> missing = later_keys(stored, *own);
  for (const std::string& key : missing) stored[key] = own->at(key);
  if (!missing.empty() && path != path_) write_orders(path, stored);
  if (!missing.empty() && path == path_) save_soon();
  path_ = path;
  take(stored);
}

std::shared_ptr<const OperatorOverrides::All> OperatorOverrides::all() const {
  const std::lock_guard lock(mutex_);
  return all_;
}

std::string OperatorOverrides::get(std::string_view key) const {
  const std::shared_ptr<const All> overrides = all();
  const auto found = overrides->find(key);
  return found != overrides->end() ? found->second.value : "";
}

uint64_t OperatorOverrides::set(const std::vector<std::string>& keys, const std::string& value) {
  const int64_t now = std::chrono::system_clock::now().time_since_epoch() / 1us;
  const std::shared_ptr<const All> overrides = all();
  All given;
  for (const std::string& key : keys)
    given[key] = {value, overrides->contains(key) ? std::max(now, overrides->at(key).time + 1) : now};
  take(given);
  return save_soon();
}

void OperatorOverrides::merge(const All& others) {
  if (take(others)) save_soon();
}

bool OperatorOverrides::take(const All& others) {
  std::vector<std::string> changed;
  {
    const std::lock_guard lock(mutex_);
    changed = later_keys(*all_, others);
    if (changed.empty()) return false;
    auto next = std::make_shared<All>(*all_);
    for (const std::string& key : changed) (*next)[key] = others.at(key);
    all_ = std::move(next);
  }
  for (const std::string& key : changed) {
    if (changed_) changed_(key);
  }
  return true;
}

uint64_t OperatorOverrides::save_soon() {
  const std::lock_guard lock(mutex_);
  wake_.notify_one();
  return ++revision_;
}

OperatorOverrides::Saving OperatorOverrides::saving(uint64_t revision) const {
  const std::lock_guard lock(mutex_);
  return tried_ < revision ? Saving{.is_pending = true} : Saving{.error = error_};
}

std::optional<Error> OperatorOverrides::save() {
  const std::lock_guard lock(file_mutex_);
  try {
    if (!path_.empty()) write_orders(path_, *all());
  } catch (const Failure& failure) {
    return failure.error();
  }
  return std::nullopt;
}

void OperatorOverrides::keep_saving(const std::stop_token& stop) {
  const auto has_news = [this] { return tried_ < revision_; };
  std::unique_lock lock(mutex_);
  for (bool is_last = false; !is_last;) {
    error_ ? wake_.wait_for(lock, stop, kBetweenSaves, has_news) : wake_.wait(lock, stop, has_news);
    is_last = stop.stop_requested();
    if (!has_news() && !error_) continue;
    const uint64_t revision = revision_;
    const bool was_failing = error_.has_value();
    lock.unlock();
    std::optional<Error> error = save();
    if (error && !was_failing) log::warn("the overrides apply, but will not outlast a restart: " + error->line());
    if (!error && was_failing) log::info("the overrides are saved again");
    lock.lock();
    tried_ = revision;
    error_ = std::move(error);
  }
}

}  // namespace reckon::store
