// CSV as spreadsheets save it: with commas, semicolons or tabs, and perhaps a title above the header.
#pragma once

#include <functional>
#include <string>

namespace reckon::json {

// Calls visit(object, line) with each row as a JSON object of strings, keyed by the header, with null for an empty
// cell. The header is the first row that names a column text, question or prompt. Throws a Failure.
void for_each_csv_row(const std::string& path, std::string_view text,
                      const std::function<void(const std::string&, size_t)>& visit);

}  // namespace reckon::json
