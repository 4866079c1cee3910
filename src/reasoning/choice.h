// Decides whether a request should think, and how hard.
#pragma once

#include "api/view.h"
#include "classify/classifier.h"
#include "decision/decision.h"

namespace reckon::reasoning {

struct Choice {
  std::optional<size_t> level;  // Of the family's. Nothing: the request is left as it is.
  Why why;
};

// What is written into a request to carry out a choice.
struct Switch {
  std::optional<size_t> level;  // Of the family's. Nothing leaves the request's own.
  size_t budget = 0;

  // For any family: its lowest level, and its highest.
  static Switch off() { return {0}; }
  static Switch on() { return {SIZE_MAX}; }
};

struct ChoiceInputs {
  const config::Reasoning& settings;
  config::ReasoningMode mode;
  const api::Route& route;
  const api::View& view;
  const config::Family& family;
  std::optional<Choice> earlier;   // For the same conversation and model.
  bool goes_on = false;            // It is a follow-up or part of a tool loop.
  bool is_clients_choice = false;  // By a field, or by a mark in the prompt.
  bool is_chore = false;
};

// The choice, if it can be made without reading the text. Then the request need not wait for the encoder.
std::optional<Choice> choose_without_reading(const ChoiceInputs& inputs);
// `reading.prediction` must be in the model's own tokens.
Choice choose_by_reading(const ChoiceInputs& inputs, const classify::Reading& reading, double price);

// For a text on its own.
bool is_worth_thinking(const config::Reasoning& settings, const classify::Reading& reading);
// In `auto`, only the rows that the operator wrote count.
bool is_by_table(const config::Reasoning& settings, config::ReasoningMode mode, const classify::Subject& subject);
bool table_says(const config::Reasoning& settings, const classify::Subject& subject);

// A limit on the thinking, which leaves room for the answer.
size_t thinking_budget(const api::View& view, const classify::Prediction& prediction, double price);

}  // namespace reckon::reasoning
