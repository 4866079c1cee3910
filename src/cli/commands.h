// Each command is a plain struct of options and a function. Only main.cpp knows the command line's syntax.
// A command returns its exit code, or throws a Failure.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace reckon::cli {

struct EmbedOptions {
  std::string model;
  std::string jsonl;
  std::string precision = "int8";
  size_t threads = 0;  // 0: every core.
  size_t batch = 32;
  bool ids = false;
  bool timing = false;
};
int embed(const EmbedOptions& options);

}  // namespace reckon::cli
