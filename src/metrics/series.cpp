#include "metrics/series.h"

#include <prometheus/gauge.h>
#include <prometheus/text_serializer.h>

namespace reckon::metrics {

void set_gauge(Registry& registry, const std::string& name, const std::string& help, size_t value,
               const prometheus::Labels& labels) {
  prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add(labels).Set(static_cast<double>(value));
}

std::string as_text(const Registry& registry) { return prometheus::TextSerializer().Serialize(registry.Collect()); }

}  // namespace reckon::metrics
