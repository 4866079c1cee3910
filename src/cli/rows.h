// The input and output of commands that print one JSON line for each text.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"

namespace reckon::cli {

// Every row's "text". The whole file is checked before any work starts.
std::vector<std::string> read_texts(const std::string& path);

void print_timing(Duration spent);  // As JSON, on standard error.

// Calls answer(texts, lines) on a few thousand texts at a time, and prints the lines that it fills in.
void print_answers(std::span<const std::string> texts,
                   const std::function<void(std::span<const std::string>, std::span<std::string>)>& answer);

}  // namespace reckon::cli
