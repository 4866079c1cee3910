// What a simulated Qwen3 replica says to a chat request. The words are canned; the form is vLLM's.
#pragma once

#include <string>
#include <vector>

#include "json/document.h"

namespace reckon::sim {

constexpr std::string_view kModel = "Qwen/Qwen3-32B-simulated";

struct Script {
  bool streams = false;
  size_t tokens = 0;
  std::vector<std::string> parts;  // The events of a stream, or one whole body.
};

Script write_script(json::Value request, size_t request_bytes, const std::string& id, int64_t created);

}  // namespace reckon::sim
