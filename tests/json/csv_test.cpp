#include "json/csv.h"

#include "support.h"

namespace reckon::json {
namespace {

TEST(Csv, ReadsWhatSpreadsheetsSave) {
  const auto rows = [](std::string_view text) {
    std::string all;
    for_each_csv_row("f.csv", text, [&](const std::string& row, size_t line) { append(all, line, row); });
    return all;
  };
  EXPECT_EQ(rows("My, title\n\n Question ;Answer;\n\"a;\"\"b\"\"\nc\";1,5\n;;\nd\n"),
            R"(4{"question":"a;\"b\"\nc","answer":"1,5"}7{"answer":null,"question":"d"})");
  EXPECT_THAT(failure_of([&] { rows("text\n\"a\nb"); }), testing::HasSubstr("line 2"));
  EXPECT_THAT(failure_of([&] { rows("text,answer\na,b,c"); }), testing::HasSubstr("3 cells"));
}

}  // namespace

}  // namespace reckon::json
