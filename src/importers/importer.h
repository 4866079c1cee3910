// Turns another router's configuration into Reckon's.
#pragma once

#include <string>
#include <vector>

namespace reckon::importers {

struct Imported {
  std::string yaml;
  std::vector<std::string> notes;  // What was not carried over, or needs a look. They repeat no secret.
};

// The text is LiteLLM's or vLLM's Semantic Router's. Throws a Failure.
Imported import_config(const std::string& text, const std::string& path);

}  // namespace reckon::importers
