#pragma once

#include <optional>
#include <string_view>

namespace reckon::api {

// The bytes of the last "model" field in a multipart/form-data body, as the audio routes take.
std::optional<std::string_view> find_form_model(std::string_view content_type, std::string_view body);

}  // namespace reckon::api
