#include "reasoning/loop/threshold.h"

#include <algorithm>
#include <cmath>

namespace reckon::reasoning {
namespace {

constexpr double kRiskBinsPerDoubling = 4;
// The predictions are believed as much as this many changed answers.
constexpr double kPriorChanges = 1.5;
constexpr size_t kBinsBelow = 8;
constexpr size_t kBinsAbove = 3;

}  // namespace

size_t RiskThreshold::bin_of(double risk) {
  return static_cast<size_t>(std::clamp(kBins + kRiskBinsPerDoubling * std::log2(risk + 1e-12), 0.0, kBins - 1.0));
}

void RiskThreshold::add_request(double risk) {
  Bin& bin = bins_[bin_of(risk)];
  ++bin.requests;
  bin.risk += risk;
}

void RiskThreshold::add_comparison(double risk, double loss) {
  Bin& bin = bins_[bin_of(risk)];
  bin.predicted += risk;
  bin.found += loss;
}

void RiskThreshold::fade(double requests_factor, double comparisons_factor) {
  for (Bin& bin : bins_) {
    bin = {bin.requests * requests_factor, bin.risk * requests_factor, bin.predicted * comparisons_factor,
           bin.found * comparisons_factor};
  }
}

// The bins below count too, so that a change among the requests that seemed safest is not averaged away.
double RiskThreshold::scale_at(size_t bin) const {
  double predicted = kPriorChanges;
  double found = kPriorChanges;
  for (size_t at = bin - std::min(bin, kBinsBelow); at < std::min(bin + kBinsAbove + 1, kBins); ++at) {
    predicted += bins_[at].predicted;
    found += bins_[at].found;
  }
  return found / predicted;
}

RiskThreshold::Cut RiskThreshold::cut(double allowance) const {
  double requests = 0;
  for (const Bin& bin : bins_) requests += bin.requests;
  Cut cut;
  if (requests == 0) return cut;
  double room = allowance * requests;
  for (size_t at = 0; at < kBins; ++at) {
    const double loss = bins_[at].risk * scale_at(at);
    const double part = room >= loss ? 1 : room / loss;
    cut.position += part;
    cut.share += part * bins_[at].requests / requests;
    if (part < 1) break;
    room -= loss;
  }
  return cut;
}

}  // namespace reckon::reasoning
