#include "base/calendar.h"

#include <cstring>
#include <ctime>

namespace reckon {

namespace chrono = std::chrono;

int64_t first_day_of(Period period, int64_t day) {
  const chrono::sys_days date{chrono::days(day)};
  if (period == Period::kWeek) return day - (chrono::weekday(date) - chrono::Monday).count();
  return period == Period::kMonth ? day + 1 - static_cast<unsigned>(chrono::year_month_day(date).day()) : day;
}

int64_t first_day_after(Period period, int64_t day) {
  constexpr int64_t kLongest[] = {1, 7, 31};
  return first_day_of(period, first_day_of(period, day) + kLongest[static_cast<size_t>(period)]);
}

std::string format_time(int64_t time) {
  const std::time_t whole = time;
  std::tm parts{};
  char text[32];
  return {text, std::strftime(text, sizeof text, "%FT%TZ", gmtime_r(&whole, &parts))};
}

std::string format_day(int64_t day) { return format_time(day * kSecondsPerDay).substr(0, sizeof "YYYY-MM-DD" - 1); }

std::optional<int64_t> parse_time(const std::string& text) {
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%F", &parts);
  if (rest != nullptr && *rest != '\0') {
    rest = std::strchr("Tt ", *rest) != nullptr ? strptime(rest + 1, "%T", &parts) : nullptr;
    if (rest != nullptr) rest = strptime(rest + std::strspn(rest, ".0123456789"), "%z", &parts);
  }
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  const std::tm given = parts;
  const int64_t time = timegm(&parts) - given.tm_gmtoff;
  return parts.tm_mon == given.tm_mon && time >= 0 ? std::optional(time) : std::nullopt;  // There is no 30 February.
}

}  // namespace reckon
