#include "base/error.h"

namespace reckon {

std::string Error::line() const {
  std::string text = what;
  if (!cause.empty()) text += ": " + cause;
  if (!remedy.empty()) text += ". To fix it, " + remedy + ".";
  return text;
}

std::string Error::paragraph() const {
  std::string text = "error: " + what + "\n";
  if (!cause.empty()) text += "  cause: " + cause + "\n";
  if (!remedy.empty()) text += "  fix:   " + remedy + "\n";
  return text;
}

void fail(Fault fault, std::string what, std::string cause, std::string remedy) {
  throw Failure({fault, std::move(what), std::move(cause), std::move(remedy)});
}

}  // namespace reckon
