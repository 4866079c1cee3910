#include <CLI/CLI.hpp>
#include <iostream>

#include "base/error.h"
#include "cli/commands.h"
#include "hub/hub.h"

namespace reckon::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr size_t kMostThreads = 1024;

void add_threads(CLI::App& command, size_t& threads, const std::string& help) {
  command.add_option("--threads", threads, help)->check(CLI::Range(size_t{1}, kMostThreads));
}

void add_embed(CLI::App& app, EmbedOptions& options, int& exit_code) {
  CLI::App& command = *app.add_subcommand("embed", "Print the encoder's embedding of each text");
  options.model = hub::kDefaultEncoder;
  command.add_option("--model", options.model, "A hub id or a folder")->capture_default_str();
  command.add_option("--jsonl", options.jsonl, R"(Rows of {"text": ...}; - is standard input)")->required();
  command.add_option("--precision", options.precision, "The arithmetic")
      ->transform(CLI::IsMember({"int8", "f32"}, CLI::ignore_case))
      ->capture_default_str();
  add_threads(command, options.threads, "Encoder threads (default: every core)");
  command.add_option("--batch", options.batch, "The most texts in one pass")
      ->check(CLI::Range(1, 65536))
      ->capture_default_str();
  command.add_flag("--ids", options.ids, "Also print the token ids");
  command.add_flag("--timing", options.timing, "Print the time taken, without loading, on standard error");
  command.footer("Example: reckon embed --jsonl texts.jsonl > embeddings.jsonl");
  command.callback([&] { exit_code = embed(options); });
}

int run(int argc, char** argv) {
  CLI::App app("Reckon decides whether a model should reason about a request, and which replica serves it.", "reckon");
  app.set_version_flag("--version", "reckon " RECKON_VERSION);
  app.require_subcommand(1);
  int exit_code = 0;
  EmbedOptions embed_options;
  add_embed(app, embed_options, exit_code);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  }
  return exit_code;
}

}  // namespace
}  // namespace reckon::cli

int main(int argc, char** argv) {
  try {
    return reckon::cli::run(argc, argv);
  } catch (const reckon::Failure& failure) {
    std::cerr << failure.error().paragraph();
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
  }
  return reckon::cli::kExitFailure;
}
