#pragma once

#include <string_view>
#include <vector>

namespace reckon::api {

// The bytes of each field with this name in a multipart/form-data body, as the audio routes take.
std::vector<std::string_view> find_form_fields(std::string_view content_type, std::string_view body,
                                               std::string_view name);

}  // namespace reckon::api
