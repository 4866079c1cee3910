// The admin API's GET routes.
#pragma once

#include "router/router.h"

namespace reckon::serve {

struct View {
  std::string_view name;
  std::string_view summary;
  void (*write)(router::Router&, json::Writer&);
};

std::span<const View> admin_views();

}  // namespace reckon::serve
