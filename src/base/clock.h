#pragma once

#include <chrono>

namespace reckon {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = Clock::duration;
using WallTime = std::chrono::system_clock::time_point;
using namespace std::chrono_literals;

inline double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace reckon
