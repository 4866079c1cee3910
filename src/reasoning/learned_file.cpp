#include "reasoning/learned_file.h"

#include <cstring>
#include <filesystem>

#include "base/log.h"
#include "json/document.h"
#include "json/writer.h"
#include "store/safetensors.h"

namespace reckon::reasoning {
namespace {

constexpr std::string_view kLearnedKind = "reckon-learned";
constexpr int kLearnedVersion = 1;
constexpr Duration kBetweenLooks = 1s;
constexpr Duration kBetweenWrites = 30s;

// It differs whenever there is something new to write.
uint64_t revision_of(Memory& memory) {
  uint64_t revision = Random::mix(memory.forgettings);
  for (const auto& loop : memory.loops.all()) revision += loop->revision();
  for (const ThinkingCostStats::Factor& factor : memory.costs.factors()) revision += factor.replies;
  return revision;
}

// The tensor "index" is JSON that lists the factors and the loops. Each part of a loop is a tensor of its bytes.
void write_learned(const std::string& path, Memory& memory) {
  store::TensorFileWriter file(kLearnedKind, kLearnedVersion);
  json::Writer index;
  index.begin_object()
      .field("time", std::chrono::system_clock::now().time_since_epoch() / 1ms)
      .key("costs")
      .begin_array();
  for (const auto& [key, log_factor, replies] : memory.costs.factors()) {
    index.begin_object().field("tenant_id", static_cast<uint32_t>(key.tenant)).field("model", key.model);
    index.field("log_factor", log_factor).field("replies", replies).end_object();
  }
  index.end_array().key("loops").begin_array();
  std::vector<std::unique_ptr<LossController>> copies;
  for (const auto& loop : memory.loops.all()) {
    const auto& [tenant, tenant_name, model, key_check] = loop->identity();
    index.begin_object().field("tenant_id", static_cast<uint32_t>(tenant)).field("tenant", tenant_name);
    index.field("model", model).field("key", key_check).end_object();
    copies.emplace_back(loop->copy())->for_each_part([&](std::string_view name, const auto& part) {
      file.add(concat(copies.size() - 1, ".", name), {sizeof part},
               {reinterpret_cast<const char*>(&part), sizeof part});
    });
  }
  const std::string text = index.end_array().end_object().take();
  file.add("index", {text.size()}, text);
  file.save(path);
}

TenantId tenant_in(json::Value row) { return static_cast<TenantId>(row["tenant_id"].integer().value_or(0)); }

void read_learned(const std::string& path, Memory& memory) {
  const store::TensorFile file(path);
  file.require_format(kLearnedKind, kLearnedVersion);
  const auto index = json::Document::parse(file.bytes("index", {0}).bytes);
  if (!index) file.reject("its index is not JSON");
  const WallTime saved(index->root()["time"].integer().value_or(0) * 1ms);
  std::vector<std::shared_ptr<SharedLoop>> loops;
  for (const json::Value row : index->root()["loops"].items()) {
    const auto controller = std::make_unique<LossController>();
    controller->for_each_part([&]<class Part>(std::string_view name, Part& part) {
      static_assert(std::is_trivially_copyable_v<Part>);
      std::memcpy(&part, file.bytes(concat(loops.size(), ".", name), {sizeof part}).bytes.data(), sizeof part);
    });
    const SharedLoop::Identity identity{tenant_in(row), row["tenant"].string(), row["model"].string(),
                                        row["key"].string()};
    loops.push_back(std::make_shared<SharedLoop>(identity, *controller, saved));
  }
  for (const std::shared_ptr<SharedLoop>& loop : loops) memory.loops.restore(loop);
  for (const json::Value row : index->root()["costs"].items()) {
    memory.costs.take({{tenant_in(row), row["model"].string()},
                       row["log_factor"].number().value_or(0),
                       static_cast<uint64_t>(row["replies"].integer().value_or(0))});
  }
}

}  // namespace

LearnedFile::LearnedFile(Memory& memory)
    : memory_(memory), writer_([this](const std::stop_token& stop) { keep_saving(stop); }) {}

std::string LearnedFile::path_for(const config::Config& config) {
  if (config.state_path.empty() || (!config.reasoning.max_loss && !config.names_state_path)) return "";
  return std::filesystem::path(config.state_path).replace_extension(".learned.safetensors");
}

void LearnedFile::keep_in(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (path == path_) return;
  try {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) read_learned(path, memory_);
  } catch (const Failure& failure) {
    fail(Fault::kBadConfig, "cannot read what was learnt in " + path, failure.error().cause,
         "use the Reckon that wrote it, restore it, or delete it to learn afresh");
  }
  saved_revision_ = path_.empty() ? revision_of(memory_) : 0;
  path_ = path;
}

void LearnedFile::save_if_changed() {
  const uint64_t revision = revision_of(memory_);
  if (path_.empty() || revision == saved_revision_) return;
  try {
    write_learned(path_, memory_);
    saved_revision_ = revision;
    is_failing_ = false;
  } catch (const Failure& failure) {
    if (!std::exchange(is_failing_, true))
      log::warn(concat("what is learnt will not outlast a restart: ", failure.what()));
  }
}

void LearnedFile::keep_saving(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  uint64_t forgettings = 0;
  Instant next_write = Clock::now() + kBetweenWrites;
  for (bool is_last = false; !is_last;) {
    never_.wait_for(lock, stop, kBetweenLooks, [] { return false; });
    is_last = stop.stop_requested();
    if (!is_last && forgettings == memory_.forgettings && Clock::now() < next_write) continue;
    forgettings = memory_.forgettings;
    next_write = Clock::now() + kBetweenWrites;
    save_if_changed();
  }
}

}  // namespace reckon::reasoning
