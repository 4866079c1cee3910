// Dates and times in UTC. A day is counted from 1970-01-01, and so is a time, in seconds.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/clock.h"

namespace reckon {

constexpr int64_t kSecondsPerDay = 86'400;

enum class Period : uint8_t { kDay, kWeek, kMonth };  // A week begins on Monday.
constexpr std::array<std::string_view, 3> kPeriodNames = {"day", "week", "month"};

inline int64_t unix_time(WallTime time = std::chrono::system_clock::now()) { return time.time_since_epoch() / 1s; }
inline int64_t day_of(WallTime time = std::chrono::system_clock::now()) { return unix_time(time) / kSecondsPerDay; }

// The first day of the period that has this day, and of the one after it.
int64_t first_day_of(Period period, int64_t day);
int64_t first_day_after(Period period, int64_t day);

std::string format_time(int64_t time);  // RFC 3339.
std::string format_day(int64_t day);
// RFC 3339, or a date alone for its first moment.
std::optional<int64_t> parse_time(const std::string& text);

}  // namespace reckon
