// A request on any of the APIs, read into one form. Later steps see only this.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "api/routes.h"
#include "json/document.h"

namespace reckon::api {

constexpr size_t kBytesPerToken = 4;  // For estimates, where no tokenizer is at hand.

constexpr size_t kMostSegments = 400'000;

enum class Role : uint8_t { kSystem, kUser, kAssistant, kTool };

Role role_of(json::Value name);
bool is_web_search(json::Value tool);

// One string of a message's own text.
struct Segment {
  Role role;
  size_t turn;
  json::Value text;
};

// A system text's bytes before and after Claude Code's billing line, which varies from request to request and which
// vLLM leaves out of the prompt.
std::array<std::string_view, 2> without_billing_line(json::Value text);

struct View {
  std::string model;  // Empty if the request names none.
  std::string earlier_response;
  std::vector<std::string> adapters;  // Those that SGLang's `lora_path` names.
  bool streams = false;
  bool runs_in_background = false;  // The replica answers at once, and generates afterwards.
  bool changes_sampling = false;    // In a way that Anthropic's models refuse while they think.
  bool prefilled = false;           // The model is to go on from the client's own last words.
  bool can_ask_for_usage = false;   // Its stream would carry no usage, and asking changes nothing else.
  // It asks for one reply, and asking again changes nothing: the server runs no tool, and adds to no conversation.
  bool is_repeatable = true;
  // Set if the client chose its own reasoning: "off", "on", an effort, or "" where that cannot be told.
  std::optional<std::string> client_reasoning;
  bool leaves_reasoning_open = false;  // Its fields only allow thinking, as coding agents' defaults do.
  bool may_search = false;             // The server may search the web. Further calls go without that tool.
  std::vector<Segment> segments;
  bool has_system = false;
  bool has_tools = false;
  bool has_documents = false;
  bool has_media = false;
  bool in_tool_loop = false;  // It ends with a tool's result.
  size_t prompt_tokens = 0;   // An estimate.
  size_t output_limit = SIZE_MAX;
};

// Fails only for what Reckon itself cannot do without. All other checks are the replica's.
Result<View> read_view(const Route& route, json::Value body);

}  // namespace reckon::api
