// Asks a running router's admin API.
#pragma once

#include "cli/commands.h"

namespace reckon::cli {

struct AdminCall {
  std::string_view method;
  std::string path;                                               // After /api/v1/.
  std::vector<std::pair<std::string_view, std::string>> query{};  // Those without a value are left out.
  std::string body{};
};

// Gives the reply's body, or throws a Failure that names the command.
std::string ask_admin(const AdminPort& port, std::string_view command, const AdminCall& call);

std::string percent_encoded(std::string_view text);

}  // namespace reckon::cli
