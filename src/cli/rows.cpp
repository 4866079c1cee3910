#include "cli/rows.h"

#include <iostream>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "json/lines.h"

namespace reckon::cli {

std::vector<std::string> read_texts(const std::string& path) {
  std::vector<std::string> texts;
  json::for_each_row(path, [&](const json::Row& row) { texts.push_back(row.required_string("text")); });
  if (texts.empty()) log::warn(path + " has no rows");
  return texts;
}

void print_timing(Duration spent) { std::cerr << concat("{\"seconds\":", seconds(spent), "}\n"); }

void print_answers(std::span<const std::string> texts,
                   const std::function<void(std::span<const std::string>, std::span<std::string>)>& answer) {
  constexpr size_t kRound = 2048;
  const File output = File::append_to("-");
  while (!texts.empty()) {
    std::vector<std::string> lines(std::min(kRound, texts.size()));
    answer(texts.first(lines.size()), lines);
    output.write(join(lines, "\n") + "\n");
    texts = texts.subspan(lines.size());
  }
}

}  // namespace reckon::cli
