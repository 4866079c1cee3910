#include "cache/entry.h"

#include "api/translate/reply_builder.h"
#include "json/document.h"
#include "json/writer.h"

namespace reckon::cache {
namespace {

constexpr int kEntryVersion = 1;
constexpr int64_t kLatestMilliseconds = int64_t{1} << 43;  // The clock's type holds little more.

}  // namespace

std::string write_entry(const Entry& entry) {
  json::Writer out;
  out.begin_object().field("version", kEntryVersion).field("id", entry.id);
  out.field("tenant", static_cast<uint32_t>(entry.tenant)).field("stored_ms", entry.stored.time_since_epoch() / 1ms);
  out.field("reply", entry.reply).field("partition", entry.partition).field("question", entry.question);
  return out.array("embedding", entry.embedding).end_object().take();
}

EntryPtr read_entry(std::string_view text) {
  const auto document = json::Document::parse(text);
  if (!document || document->root()["version"].integer() != kEntryVersion) return nullptr;
  const json::Value root = document->root();
  const int64_t stored = std::clamp<int64_t>(root["stored_ms"].integer().value_or(0), 0, kLatestMilliseconds);
  Entry entry{root["id"].string(),        static_cast<TenantId>(root["tenant"].integer().value_or(0)),
              WallTime(stored * 1ms),     root["reply"].string(),
              root["partition"].string(), root["question"].string()};
  if (!api::is_json_object(entry.reply)) return nullptr;
  for (const json::Value value : root["embedding"].items())
    entry.embedding.push_back(static_cast<int8_t>(value.integer().value_or(0)));
  return std::make_shared<Entry>(std::move(entry));
}

}  // namespace reckon::cache
