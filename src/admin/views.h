// The admin API's GET routes.
#pragma once

#include "request/router.h"

namespace reckon::admin {

struct View {
  std::string_view name;
  std::string_view summary;
  void (*write)(request::Router&, json::Writer&);
};

std::span<const View> admin_views();

}  // namespace reckon::admin
