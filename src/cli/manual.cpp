#include "cli/manual.h"

#include "base/error.h"
#include "base/text.h"

namespace reckon::cli {
namespace {

std::vector<std::string> names_of(const Manual& manual) {
  std::vector<std::string> names;
  for (const CommandHelp& command : manual) names.push_back(command.name);
  return names;
}

std::vector<std::string> flags_of(const CommandHelp& command) {
  std::vector<std::string> flags;
  for (const FlagHelp& flag : command.flags) {
    for (const std::string& name : flag.names) flags.push_back("--" + name);
  }
  return flags;
}

// Lines that troff prints as they are.
std::string troff(std::string_view text) {
  std::string out = "\\&";
  for (const char c : text) {
    if (c == '\\' || c == '-') out += '\\';
    out += c == '\\' ? 'e' : c;
    if (c == '\n') out += "\\&";
  }
  return out + "\n";
}

std::string fish_quoted(std::string_view text) {
  std::string out = "'";
  for (const char c : text) append(out, c == '\'' || c == '\\' ? "\\" : "", c);
  return out + "'";
}

std::string for_bash(const Manual& manual) {
  std::string out = concat("_reckon() {\n  local word=${COMP_WORDS[COMP_CWORD]} choices=\n",
                           "  ((COMP_CWORD > 1)) || choices='", join(names_of(manual), " "), " --help --version'\n",
                           "  ((COMP_CWORD > 1)) && [[ $word == -* ]] && case ${COMP_WORDS[1]} in\n");
  for (const CommandHelp& command : manual)
    append(out, "    ", command.name, ") choices='", join(flags_of(command), " "), "' ;;\n");
  return out +
         "  esac\n  COMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n}\ncomplete -o default -F _reckon reckon\n";
}

std::string for_zsh(const Manual& manual) {
  std::string out = concat("#compdef reckon\nif ((CURRENT == 2)); then\n  compadd -- ", join(names_of(manual), " "),
                           "\nelif [[ $PREFIX != -* ]]; then\n  _files\nelse\n  case $words[2] in\n");
  for (const CommandHelp& command : manual)
    append(out, "    ", command.name, ") compadd -- ", join(flags_of(command), " "), " ;;\n");
  return out + "  esac\nfi\n";
}

std::string for_fish(const Manual& manual) {
  std::string out;
  for (const CommandHelp& command : manual) {
    append(out, "complete -c reckon -f -n __fish_use_subcommand -a ", command.name, " -d ", fish_quoted(command.text),
           "\n");
    for (const FlagHelp& flag : command.flags) {
      if (flag.names.empty()) continue;
      append(out, "complete -c reckon -n '__fish_seen_subcommand_from ", command.name, "' -l ",
             join(flag.names, " -l "), flag.value.empty() ? "" : " -r", " -d ", fish_quoted(flag.text), "\n");
    }
  }
  return out;
}

}  // namespace

std::string man_page(const Manual& manual, const std::string& version, const std::string& summary) {
  std::string out = concat(
      ".TH RECKON 1 \"\" \"reckon ", version, "\"\n.SH NAME\nreckon \\- a router for vLLM fleets\n",
      ".SH SYNOPSIS\n.B reckon\n.I command\n.RI [ options ]\n.SH DESCRIPTION\n", troff(summary), ".SH COMMANDS\n");
  for (const CommandHelp& command : manual) {
    append(out, ".SS ", command.name, "\n", troff(command.text));
    for (const FlagHelp& flag : command.flags) {
      if (flag.names == std::vector<std::string>{"help"}) continue;
      const std::string names = flag.names.empty() ? "" : "--" + join(flag.names, ", --");
      append(out, ".TP\n.B ", troff(trim(names + " " + flag.value)), troff(flag.text));
    }
    append(out, ".PP\n.nf\n", troff(command.footer), ".fi\n");
  }
  return out +
         ".SH EXIT STATUS\n0 on success, 1 for a failure or a check that did not pass, 2 for a wrong command line.\n";
}

std::string completions(const Manual& manual, const std::string& shell) {
  if (shell == "fish") return for_fish(manual);
  return shell == "zsh" ? for_zsh(manual) : for_bash(manual);
}

std::string explain_typo(const Manual& manual, const std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments[0].starts_with('-')) return "";
  const auto command = std::ranges::find(manual, arguments[0], &CommandHelp::name);
  if (command == manual.end()) {
    return Error{Fault::kBadInput, "there is no command " + quote(arguments[0]), "",
                 suggest(arguments[0], names_of(manual))}
        .paragraph();
  }
  const std::vector<std::string> flags = flags_of(*command);
  for (const std::string& argument : arguments) {
    const std::string flag = argument.substr(0, argument.find('='));
    if (flag == "--") break;
    if (flag.starts_with("--") && std::ranges::count(flags, flag) == 0)
      return Error{Fault::kBadInput, concat(command->name, " has no flag ", quote(flag)), "", suggest(flag, flags)}
          .paragraph();
  }
  return "";
}

}  // namespace reckon::cli
