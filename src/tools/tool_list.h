// The tools of one request, on any of the APIs, and the way to send only some of them.
#pragma once

#include "api/reply_content.h"
#include "api/request_body.h"

namespace reckon::tools {

// Reckon offers this tool beside a trimmed list, and answers it itself.
constexpr std::string_view kSearchTool = "search_more_tools";

// What the model searched for, if it called that tool.
std::optional<std::string> search_query(const api::ReplyContent& reply);

struct ToolText {
  std::string name;
  std::string description;
  std::string parameters;  // Their names, descriptions and values.
};

class ToolList {
 public:
  // Whether the list is longer than `select`, and the client has no search of its own for it.
  static bool can_trim(const api::RequestBody& body, size_t select);

  explicit ToolList(const api::RequestBody& body);  // It keeps its own copy of the list.
  ToolList(const ToolList&) = delete;
  ToolList& operator=(const ToolList&) = delete;

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] size_t size() const { return tools_.size(); }
  [[nodiscard]] ToolText text_of(size_t index) const;
  // Those that `tool_choice` names or the history has called, and those that are more than a client's function.
  [[nodiscard]] const std::vector<bool>& required() const { return required_; }

  // A JSON array of those that are kept, in the client's order and bytes, and then the search tool if any is not.
  [[nodiscard]] std::string json(const std::vector<bool>& is_kept) const;

 private:
  api::Api api_;
  std::string bytes_;
  json::Document document_;
  std::vector<json::Value> tools_;
  std::vector<bool> required_;
};

}  // namespace reckon::tools
