#include "telemetry/prompt_drift.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace reckon::telemetry {
namespace {

constexpr size_t kMostWords = 8192;
constexpr size_t kFewestWords = 12;
constexpr size_t kSketchSize = 48;
constexpr size_t kTemplatesPerSalt = 16;
constexpr double kAlike = 0.7;
// One or two changes are an edit.
constexpr size_t kFewestVariants = 3;

struct Words {
  uint64_t salt;
  std::vector<uint32_t> hashes{};
  std::vector<size_t> offsets{};

  void add(std::string_view text, size_t start) {
    const auto is_in_word = [](char c) { return is_letter(c) || is_digit(c) || c < 0; };
    for (size_t at = 0; at < text.size() && hashes.size() < kMostWords; ++at) {
      const size_t begin = at;
      while (at < text.size() && is_in_word(text[at])) ++at;
      if (at == begin) continue;
      hashes.push_back(static_cast<uint32_t>(hash64(text.substr(begin, at - begin), salt)));
      offsets.push_back(start + begin);
    }
  }
};

std::vector<uint32_t> sketch_of(std::vector<uint32_t> words) {
  std::ranges::sort(words);
  words.erase(std::ranges::unique(words).begin(), words.end());
  words.resize(std::min(words.size(), kSketchSize));
  words.shrink_to_fit();
  return words;
}

bool are_alike(const std::vector<uint32_t>& a, const std::vector<uint32_t>& b) {
  std::vector<uint32_t> both;
  std::ranges::set_intersection(a, b, std::back_inserter(both));
  return static_cast<double>(both.size()) >= kAlike * static_cast<double>(std::max(a.size(), b.size()));
}

uint64_t sum_of(const std::vector<uint32_t>& words) { return std::accumulate(words.begin(), words.end(), uint64_t{0}); }

}  // namespace

size_t DriftDetector::observe(SaltedTenant tenant, const std::string& name, json::Value tools, const api::View& view) {
  std::vector<std::string_view> parts{tools.raw()};
  for (const api::Segment& segment : view.segments) {
    if (segment.role != api::Role::kSystem) break;
    parts.push_back(segment.text.raw());
  }
  if (parts.size() == 1 && parts[0].empty()) return 0;
  auto key = seen_.key(tenant, "");
  for (const std::string_view part : parts) key = TenantLru<bool>::extend(key, part);
  if (seen_.find(key)) return 0;
  seen_.put(key, true);

  Words words{tenant.salt};
  size_t bytes = 0;
  for (const std::string_view part : parts) words.add(part, std::exchange(bytes, bytes + part.size()));
  if (words.hashes.size() < kFewestWords) return 0;
  std::vector<uint32_t> sketch = sketch_of(words.hashes);
  const std::lock_guard lock(mutex_);
  const auto owner = templates_.key(tenant, "");
  const std::shared_ptr<Templates> kept = templates_.find(owner).value_or(std::make_shared<Templates>());
  Templates& known = *kept;
  const auto keep = [&] {
    size_t held = 0;
    for (const Template& one : known)
      held += sizeof(Template) + (one.words.capacity() + kSketchSize) * sizeof(uint32_t);
    templates_.put(owner, kept, held);
  };
  const auto alike = std::ranges::find_if(known, [&](const Template& one) { return are_alike(one.sketch, sketch); });
  if (alike == known.end()) {
    known.push_front({std::move(words.hashes), std::move(sketch), {name, hex(key.hash).substr(0, 8)}});
    if (known.size() > kTemplatesPerSalt) known.pop_back();
    keep();
    return 0;
  }
  known.splice(known.begin(), known, alike);
  const auto same = static_cast<size_t>(std::ranges::mismatch(words.hashes, alike->words).in1 - words.hashes.begin());
  if (same == words.hashes.size()) return 0;
  const size_t offset = words.offsets[same];
  const size_t lost = view.prompt_tokens - std::min(view.prompt_tokens, offset / api::kBytesPerToken);
  Drift& drift = alike->drift;
  drift.part = offset < parts[0].size() ? "tools" : "system";
  drift.offset = offset < parts[0].size() ? offset : offset - parts[0].size();
  drift.is_reordered = sum_of(words.hashes) == sum_of(alike->words);
  drift.lost_tokens += lost;
  alike->words = std::move(words.hashes);
  alike->sketch = std::move(sketch);
  keep();
  return ++drift.variants >= kFewestVariants ? lost : 0;
}

std::vector<Drift> DriftDetector::reports() {
  std::vector<Drift> all;
  const std::lock_guard lock(mutex_);
  templates_.for_each([&](const std::shared_ptr<Templates>& known) {
    for (const Template& one : *known) {
      if (one.drift.variants >= kFewestVariants) all.push_back(one.drift);
    }
  });
  std::ranges::sort(all, std::greater(), &Drift::lost_tokens);
  return all;
}

void DriftDetector::forget(TenantId tenant) {
  seen_.forget(tenant);
  const std::lock_guard lock(mutex_);
  templates_.forget(tenant);
}

}  // namespace reckon::telemetry
