#pragma once

#include <string>
#include <vector>

#include "hub/hub.h"
#include "json/document.h"

namespace reckon::classify {

// A classifier's labels, by index: from `mapping_file` if that is given, else from a mapping file beside the weights,
// else from id2label in its config.json. Throws a Failure.
std::vector<std::string> read_labels(hub::Model& model, json::Value config, const std::string& mapping_file);

}  // namespace reckon::classify
