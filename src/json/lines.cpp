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

Row Row::inner(std::string_view name) const {
  Row row((*this)[name], path_, line_);
  row.prefix_ = concat(prefix_, name, ".");
  return row;
}

std::string Row::cell(std::string_view name) const {
  const Value value = (*this)[name];
  if (value.is_string()) return std::string(trim(value.string()));
  return value.is_set() && value.raw() != "NaN" ? std::string(value.raw()) : "";
}

std::optional<bool> Row::flag(std::string_view name) const {
  const std::string text = lower(cell(name));
  if (text.empty()) return std::nullopt;
  const std::optional<int64_t> number = whole_number(text);
  if (text == "true" || text == "yes" || number == 1) return true;
  if (text == "false" || text == "no" || number == 0) return false;
  reject(concat("its \"", prefix_, name, "\" is ", quote(cell(name))), "write true or false, or 1 or 0");
}

std::string Row::required_string(std::string_view name) const {
  const Value value = (*this)[name];
  if (value.is_string()) return value.string();
  if (cell(name).empty()) reject_missing(name, "text");
  reject(concat("its \"", prefix_, name, "\" is not a string"),
         value.is_object() || value.is_array()
             ? R"(write one object for each row, with text there; in pandas, that is to_json(orient="records"))"
             : "put quotes around it");
}

void Row::reject_missing(std::string_view name, std::string_view wanted) const {
  const std::string label = concat('"', prefix_, name, '"');
  if ((*this)[name].exists())
    reject(concat("its ", label, " is empty"), concat("fill it in with ", wanted, ", or remove the row"));
  if (is_table(path_))
    reject("there is no column " + label, concat("add one to the header, and fill it with ", wanted));
  reject("the row has no " + label, concat("write each row as an object that has ", label, ", with ", wanted));
}

void Row::reject(std::string cause, std::string remedy) const {
  fail(Fault::kBadInput, concat("cannot use ", path_, ", line ", line_), std::move(cause), std::move(remedy));
}

std::optional<int64_t> whole_number(std::string_view text) {
  const size_t mark = text.find_first_of(".,");
  if (mark != std::string_view::npos && text.find_first_not_of('0', mark + 1) != std::string_view::npos)
    return std::nullopt;
  return parse_number<int64_t>(text.substr(0, mark));
}

bool is_table(const std::string& path) {
  std::string name = lower(path);
  if (name.ends_with(".xz") || name.ends_with(".gz")) name.resize(name.size() - 3);
  return name.ends_with(".csv") || name.ends_with(".tsv");
}

void for_each_row(const std::string& path, const std::function<void(const Row&)>& visit) {
  constexpr size_t kMaxFileBytes = size_t{2} << 30;
  constexpr Limits kLimits{.values = kMaxFileBytes};
  const std::string text = read_text_file(path, kMaxFileBytes);
  if (is_table(path)) {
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
