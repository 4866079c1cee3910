// Collects the messages and tools of a Chat Completions request, in the order that chat templates need.
#pragma once

#include <set>

#include "api/translate/requests.h"

namespace reckon::api {

class ChatRequest {
 public:
  struct Part {
    std::string content;  // Text, or an image's URL.
    bool is_image = false;
  };
  using Parts = std::vector<Part>;

  explicit ChatRequest(const TranslationContext& context) : context_(context) {}

  void add_system(Parts parts);
  void add_user(Parts parts);
  void add_tool_result(std::string call_id, Parts parts);
  // Neighbouring calls of these three make one message.
  void add_answer(Parts parts);
  void add_thinking(std::string_view text);
  void add_tool_call(std::string_view id, const ClientTool& tool, std::string_view arguments);

  void add_tool(const ClientTool& tool, std::string_view description, std::string_view schema, json::Value strict = {});
  // `mode` is "auto", "none" or "required". It is left out if there are no tools.
  void choose_tools(std::string_view mode) { tool_choice_ = json::quoted(mode); }
  void choose_tool(const ClientTool& tool);

  [[nodiscard]] bool has_tools() const { return !tools_.empty(); }
  [[nodiscard]] bool ends_with_answer() const;

  void write_prompt(json::Writer& out);
  // All that both APIs write alike, from `body`'s fields of the same names.
  void write_settings(json::Writer& out, json::Value body, json::Value output_limit) const;

 private:
  struct Message {
    std::string_view role;
    Parts parts{};
    std::string thinking{};
    std::vector<std::string> tool_calls{};
    std::string call_id{};
  };

  Message& add(std::string_view role);
  Message& answer();
  void add_waiting_images();
  std::string name_for_replica(const ClientTool& tool);
  static void write_message(json::Writer& out, const Message& message);

  const TranslationContext& context_;
  std::vector<Message> messages_;
  Parts waiting_images_;  // A tool message takes none, so they follow the last result of their turn.
  std::vector<std::string> tools_;
  std::set<std::string> tool_names_;
  std::string tool_choice_;
};

}  // namespace reckon::api
