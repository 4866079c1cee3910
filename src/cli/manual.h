// The man page, shell completions and hints at typos, all from the command line's own description.
#pragma once

#include <string>
#include <vector>

namespace reckon::cli {

struct FlagHelp {
  std::vector<std::string> names;  // Without their dashes. None for a positional argument.
  std::string value;               // Empty if it takes none.
  std::string text;
};

struct CommandHelp {
  std::string name;
  std::string text;
  std::string footer;
  std::vector<FlagHelp> flags;
};

using Manual = std::vector<CommandHelp>;

std::string man_page(const Manual& manual, const std::string& version, const std::string& summary);
std::string completions(const Manual& manual, const std::string& shell);

// What to say of the first command or flag that does not exist, or "".
std::string explain_typo(const Manual& manual, const std::vector<std::string>& arguments);

}  // namespace reckon::cli
