#include "admin/dashboard.h"

#include <filesystem>

#include "base/file.h"
#include "base/text.h"

namespace reckon::admin {
namespace {

constexpr char kChartLibrary[] =
#include "admin/chart.min.js.inc"
    ;

constexpr std::string_view kFolder = "/ui/";
constexpr std::pair<std::string_view, std::string_view> kTypes[] = {{".html", "text/html; charset=utf-8"},
                                                                    {".css", "text/css; charset=utf-8"},
                                                                    {".js", "text/javascript; charset=utf-8"},
                                                                    {".svg", "image/svg+xml"}};

bool is_plain(std::string_view name) {
  const auto allowed = [](char c) {
    return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.' || c == '/';
  };
  return std::ranges::all_of(name, allowed) && name.find("..") == std::string_view::npos;
}

}  // namespace

std::optional<request::Answer> dashboard_file(std::string_view path) {
  if (path != "/" && !path.starts_with(kFolder)) return std::nullopt;
  const std::string_view name = path == "/" ? "index.html" : path.substr(kFolder.size());
  const auto* type = std::ranges::find_if(kTypes, [&](const auto& one) { return name.ends_with(one.first); });
  if (type == std::end(kTypes) || !is_plain(name)) return std::nullopt;
  request::Answer answer{200, {"content-type", type->second}};
  answer.headers.add("content-security-policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'")
      .add("x-content-type-options", "nosniff")
      .add("cache-control", "no-cache");
  const std::string file = concat(shipped_path("web"), "/", name);
  if (std::error_code ignored; name == "chart.min.js") {
    answer.body = kChartLibrary;
  } else if (std::filesystem::is_regular_file(file, ignored)) {
    answer.body = read_file(file, 16 * kMiB);
  } else {
    return std::nullopt;
  }
  return answer;
}

}  // namespace reckon::admin
