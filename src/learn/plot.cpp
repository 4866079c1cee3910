#include "learn/plot.h"

#include <cmath>

#include "base/text.h"

namespace reckon::learn {
namespace {

constexpr int kLeft = 70;
constexpr int kRight = 610;
constexpr int kTop = 30;
constexpr int kBottom = 340;
constexpr size_t kMostPoints = 400;

// Whole steps of 1, 2 or 5 times a power of ten that cover a range.
struct Axis {
  Axis(double least, double most) {
    const double rough = std::max(most - least, 1.0) / 5;
    step = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= step < rough ? factor : 1;
    first = std::floor(least / step) * step;
    steps = std::max(1, static_cast<int>(std::ceil((most - first) / step)));
  }

  [[nodiscard]] long place(double value, int from, int to) const {
    return std::lround(std::lerp(from, to, (value - first) / (step * steps)));
  }

  double step;
  double first;
  int steps;
};

std::string label(long x, long y, std::string_view anchor, std::string_view text) {
  return concat("<text x='", x, "' y='", y, "' text-anchor='", anchor, "'>", text, "</text>\n");
}

}  // namespace

std::string plot_trade_off(std::span<const Point> curve, const std::vector<std::pair<std::string_view, Point>>& marks) {
  std::vector<Point> all(curve.begin(), curve.end());
  for (const auto& mark : marks) all.push_back(mark.second);
  const auto [worst, best] = std::ranges::minmax(all, {}, &Point::accuracy);
  const Axis across(0, std::ranges::max(all, {}, &Point::tokens).tokens);
  const Axis up(100 * worst.accuracy, 100 * best.accuracy);
  const auto x = [&](double tokens) { return across.place(tokens, kLeft, kRight); };
  const auto y = [&](double percent) { return up.place(percent, kBottom, kTop); };
  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 660 400' font-family='sans-serif' font-size='13'>\n"
      "<title>Accuracy against tokens</title><rect width='660' height='400' fill='white'/>\n";
  for (int i = 0; i <= up.steps; ++i) {
    const auto percent = static_cast<float>(up.first + i * up.step);
    append(svg, "<path d='M", kLeft, " ", y(percent), "H", kRight, "' stroke='#ddd'/>",
           label(kLeft - 8, y(percent) + 4, "end", concat(percent, "%")));
  }
  for (int i = 0; i <= across.steps; ++i)
    svg += label(x(i * across.step), kBottom + 20, "middle", concat(static_cast<float>(i * across.step)));
  append(svg, label((kLeft + kRight) / 2, kBottom + 44, "middle", "output tokens per question"),
         label(kLeft, kTop - 14, "middle", "accuracy"));
  svg += "<polyline fill='none' stroke='#2563eb' stroke-width='2' points='";
  for (size_t i = 0; i < curve.size(); i += 1 + curve.size() / kMostPoints)
    append(svg, x(curve[i].tokens), ",", y(100 * curve[i].accuracy), " ");
  append(svg, x(curve.back().tokens), ",", y(100 * curve.back().accuracy), "'/>\n");
  for (const auto& [name, point] : marks) {
    append(svg, "<circle r='5' cx='", x(point.tokens), "' cy='", y(100 * point.accuracy), "'/>",
           label(x(point.tokens), y(100 * point.accuracy) - 10, "middle", name));
  }
  return svg + "</svg>\n";
}

}  // namespace reckon::learn
