#include "json/lines.h"

#include "base/text.h"
#include "base/text_file.h"
#include "json/csv.h"

namespace reckon::json {

Value Row::operator[](std::string_view name) const {
  if (const Value exact = value_[name]; exact.exists()) return exact;
  for (const Member member : value_.members()) {
    if (same_ignoring_case(trim(member.key.string()), name)) return member.value;
  }
  return {};
}

std::string Row::required_string(std::string_view name) const {
  const Value value = (*this)[name];
  if (!value.is_string()) {
    reject(concat("the row has no \"", name, "\" string"), concat("write each row like {\"", name, R"(": "..."})"));
  }
  return value.string();
}

void Row::reject(std::string cause, std::string remedy) const {
  fail(Fault::kBadInput, concat("cannot use ", path_, ", line ", line_), std::move(cause), std::move(remedy));
}

void for_each_row(const std::string& path, const std::function<void(const Row&)>& visit) {
  constexpr size_t kMaxFileBytes = size_t{2} << 30;
  constexpr Limits kLimits{.values = kMaxFileBytes};
  const std::string text = read_text_file(path, kMaxFileBytes);
  if (const std::string name = lower(path); name.ends_with(".csv") || name.ends_with(".tsv")) {
    return for_each_csv_row(path, text, [&](const std::string& object, size_t number) {
      visit(Row(Document::parse(object).or_throw().root(), path, number));
    });
  }
  size_t line = 1;
  if (trim(text).starts_with('[')) {
    if (const auto array = Document::parse(text, kLimits)) {
      const char* counted = text.data();
      for (const Value item : array->root().items()) {
        line += static_cast<size_t>(std::count(counted, item.raw().data(), '\n'));
        counted = item.raw().data();
        visit(Row(item, path, line));
      }
      return;
    }
  }
  for (const std::string_view row : split(text, '\n')) {
    if (!trim(row).empty()) {
      const auto document = Document::parse(row, kLimits);
      if (!document) {
        Row({}, path, line)
            .reject(document.error().what + ": " + document.error().cause, "put one JSON object on each line");
      }
      visit(Row(document->root(), path, line));
    }
    ++line;
  }
}

}  // namespace reckon::json
