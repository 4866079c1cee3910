#include "telemetry/series.h"

#include <prometheus/text_serializer.h>

namespace reckon::telemetry {

prometheus::Gauge& gauge(Registry& registry, const std::string& name, const std::string& help,
                         const prometheus::Labels& labels) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add(labels);
}

std::string as_text(const Registry& registry) { return prometheus::TextSerializer().Serialize(registry.Collect()); }

}  // namespace reckon::telemetry
