// Questions with known answers, and whether a reply gives the answer.
#pragma once

#include "datasets/corpus.h"

namespace reckon::datasets {

struct Question {
  std::string prompt;  // With its options, if it has any.
  std::string answer;  // A letter, a number, or words.
  std::string category;
  Split split;
};

std::vector<Question> read_questions(const std::string& path);  // Throws a Failure.

// What is sent: the question, and a request for a last line that can be graded.
std::string exam_prompt(const Question& question);
bool is_correct(std::string_view reply, std::string_view answer);

}  // namespace reckon::datasets
