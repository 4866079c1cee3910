#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

namespace reckon::log {
namespace {

std::atomic<std::string (*)(std::string_view)> quote_as_json = nullptr;

spdlog::logger make_logger(const std::string& pattern) {
  spdlog::logger made("reckon", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
  made.set_pattern(pattern, spdlog::pattern_time_type::utc);
  return made;
}

void write(spdlog::level::level_enum level, std::string_view message) {
  static spdlog::logger text = make_logger("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v");
  static spdlog::logger json = make_logger(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})");
  const auto quoted = quote_as_json.load();
  quoted != nullptr ? json.log(level, quoted(message)) : text.log(level, message);
}

}  // namespace

void write_json(std::string (*quoted)(std::string_view)) { quote_as_json = quoted; }
void info(std::string_view message) { write(spdlog::level::info, message); }
void warn(std::string_view message) { write(spdlog::level::warn, message); }

}  // namespace reckon::log
