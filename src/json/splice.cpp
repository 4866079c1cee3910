#include "json/splice.h"

#include <algorithm>

#include "base/text.h"
#include "json/writer.h"

namespace reckon::json {

Value find(Value object, std::string_view path) {
  for (size_t dot = path.find('.'); dot != std::string_view::npos; dot = path.find('.')) {
    object = object[path.substr(0, dot)];
    path.remove_prefix(dot + 1);
  }
  return object[path];
}

Splice::Change& Splice::change_at(std::string_view path) {
  std::vector<Change>* level = &changes_;
  for (;;) {
    const std::string_view key = path.substr(0, path.find('.'));
    const auto known = std::ranges::find(*level, key, &Change::key);
    Change& change = known != level->end() ? *known : level->emplace_back(Change{std::string(key), {}, {}});
    change.json.reset();
    if (key.size() == path.size()) {
      change.inside.clear();
      return change;
    }
    path.remove_prefix(key.size() + 1);
    level = &change.inside;
  }
}

void Splice::set(std::string_view path, std::string json) { change_at(path).json = std::move(json); }

void Splice::remove(std::string_view path) { change_at(path); }

// The value for a member that has to be written whole, or "" if the change only removes things.
std::string Splice::fresh_json(const Change& change) {
  if (change.json) return *change.json;
  std::string members;
  for (const Change& inner : change.inside) {
    const std::string json = fresh_json(inner);
    if (!json.empty()) append(members, members.empty() ? "{" : ",", json::quoted(inner.key), ":", json);
  }
  return members.empty() ? members : members + "}";
}

void Splice::replace(size_t begin, size_t end, std::string json) {
  if (begin > kept_until_) pieces_.push_back(text_.substr(kept_until_, begin - kept_until_));
  if (!json.empty()) pieces_.emplace_back(insertions_.emplace_back(std::move(json)));
  kept_until_ = end;
}

// Recursion follows the edit's path, never the document's depth.
void Splice::edit_object(Value object, const std::vector<Change>& changes) {
  size_t previous_end = object.node()->begin + 1;
  std::vector<const Node*> last_values;
  last_values.reserve(changes.size());
  for (const Change& change : changes) last_values.push_back(object[change.key].node());
  bool any_seen = false;
  bool any_kept = false;
  for (const auto [key, value] : object.members()) {
    const auto change = std::ranges::find_if(changes, [&, key = key](const Change& c) { return key.equals(c.key); });
    const bool changed = change != changes.end();
    const bool is_repeated = changed && value.node() != last_values[static_cast<size_t>(change - changes.begin())];
    if (is_repeated || (changed && !change->json && change->inside.empty())) {
      replace(previous_end, value.node()->end, "");  // Takes the comma before it along.
    } else {
      if (any_seen && !any_kept) replace(previous_end, key.node()->begin, "");
      any_kept = true;
      if (changed && !change->json && value.is_object()) {
        edit_object(value, change->inside);
      } else if (std::string json = changed ? fresh_json(*change) : ""; !json.empty()) {
        replace(value.node()->begin, value.node()->end, std::move(json));
      }
    }
    any_seen = true;
    previous_end = value.node()->end;
  }
  for (size_t i = 0; i < changes.size(); ++i) {
    const Change& change = changes[i];
    const std::string json = last_values[i] != nullptr ? "" : fresh_json(change);
    if (json.empty()) continue;
    replace(previous_end, previous_end,
            concat(std::exchange(any_kept, true) ? "," : "", json::quoted(change.key), ":", json));
  }
}

std::vector<std::string_view> Splice::pieces() {
  insertions_.clear();
  kept_until_ = 0;
  if (!changes_.empty()) edit_object(root_, changes_);
  replace(text_.size(), text_.size(), "");
  return std::exchange(pieces_, {});
}

Splice::Summary Splice::summary() const {
  Summary all;
  const auto add = [&](const auto& self, const std::string& prefix, const std::vector<Change>& changes) -> void {
    for (const Change& change : changes) {
      if (change.inside.empty()) all.emplace_back(prefix + change.key, change.json);
      self(self, prefix + change.key + ".", change.inside);
    }
  };
  add(add, "", changes_);
  return all;
}

std::string Splice::text() { return join(pieces(), ""); }

}  // namespace reckon::json
