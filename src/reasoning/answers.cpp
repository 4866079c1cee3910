#include "reasoning/answers.h"

#include <re2/re2.h>

#include <cmath>
#include <map>

#include "base/text.h"
#include "json/document.h"
#include "json/writer.h"

namespace reckon::reasoning {
namespace {

using re2::StringPiece;

std::string_view view_of(StringPiece piece) { return {piece.data(), piece.size()}; }

std::string_view last_capture(std::string_view text, const RE2& pattern) {
  StringPiece last;
  for (StringPiece rest(text), found; RE2::FindAndConsume(&rest, pattern, &found);) last = found;
  return view_of(last);
}

// What the text says is its answer, or "".
std::string_view stated_answer(std::string_view text) {
  static const RE2 boxed(R"(\\boxed\{(?:\\text\w*\{)?((?:[^{}]|\{[^{}]*\})+)\})");
  static const RE2 stated(R"((?i:answer)\W{0,3}(?::| is\b)[\s*:]*(.+))");
  const std::string_view in_box = last_capture(text, boxed);
  return trim(in_box.empty() ? last_capture(text, stated) : in_box);
}

// Letters, digits and the signs that change a meaning, in lower case.
std::string words_in(std::string_view text) {
  static const RE2 gaps(R"((?:[\s*_`"'(),:;!?]|\.(?:\s|$))+)");
  std::string plain = lower(text);
  RE2::GlobalReplace(&plain, gaps, " ");
  return std::string(trim(plain));
}

double value_of(std::string_view number) {
  std::string digits(number);
  std::erase(digits, ',');
  const size_t slash = digits.find('/');
  const double top = parse_number<double>(digits.substr(0, slash)).value_or(NAN);
  return slash == std::string::npos ? top : top / parse_number<double>(digits.substr(slash + 1)).value_or(NAN);
}

// The same for JSON that differs only in spacing, escapes, the order of keys or how a number is written.
std::string canonical(json::Value value) {
  if (value.is_string()) return json::quoted(value.string());
  if (const auto whole = value.integer()) return concat(*whole);
  if (const auto number = value.number()) return concat(*number);
  if (!value.is_object() && !value.is_array()) return std::string(value.raw());
  std::map<std::string, std::string> members;
  for (const auto [key, member] : value.members()) members[key.string()] = canonical(member);
  std::string text = value.is_object() ? "{" : "[";
  for (const auto& [key, member] : members) append(text, json::quoted(key), ":", member, ",");
  for (const json::Value item : value.items()) append(text, canonical(item), ",");
  return text + "]";
}

std::optional<std::string> as_json(std::string_view text) {
  static const RE2 fenced(R"((?s)```(?:json)?\s(.*)```)");
  if (StringPiece inside; RE2::FullMatch(text, fenced, &inside)) text = view_of(inside);
  const auto document = json::Document::parse(text);
  if (!document || (!document->root().is_object() && !document->root().is_array())) return std::nullopt;
  return canonical(document->root());
}

// In any order, since calls that are made together do not depend on each other.
std::vector<std::string> calls_of(const api::ReplyContent& reply) {
  std::vector<std::string> calls;
  calls.reserve(reply.tool_calls.size());
  for (const auto& [name, arguments] : reply.tool_calls)
    calls.push_back(concat(name, " ", as_json(arguments.empty() ? "{}" : arguments).value_or(arguments)));
  std::ranges::sort(calls);
  return calls;
}

Agreement same_if(bool is_same) { return is_same ? Agreement::kSame : Agreement::kDifferent; }

}  // namespace

std::string_view without_thinking(std::string_view text) {
  constexpr std::string_view kEnd = "</think>";
  if (const size_t end = text.rfind(kEnd); end != std::string_view::npos) text.remove_prefix(end + kEnd.size());
  return trim(text).starts_with("<think>") ? "" : trim(text);
}

std::string_view short_answer_in(std::string_view text) {
  // A letter that stands alone, or has a bracket or a stop before its option's words. "A cat" and "I think" have none.
  static const RE2 option(R"([*\s]*(?:(?i:option|choice) )?[(\[]?([A-J])(?:[*\s]*$|\**[)\].:](?:[*\s.].*)?$))");
  static const RE2 number(R"([*\s$€£]*(-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:/\d+)?)[*\s$%.]*$)");
  const std::string_view stated = stated_answer(text);
  const std::string_view candidate = stated.empty() ? trim(text) : stated;
  StringPiece found;
  if (RE2::FullMatch(candidate, option, &found) || RE2::FullMatch(candidate, number, &found)) return view_of(found);
  return {};
}

bool has_answer(const api::ReplyContent& reply) {
  const std::string_view text = without_thinking(reply.text);
  if (reply.was_cut_off) return !stated_answer(text).empty();
  return !reply.has_error && (!text.empty() || !reply.tool_calls.empty());
}

Agreement compare_answers(const api::ReplyContent& a, const api::ReplyContent& b) {
  if (!a.tool_calls.empty() || !b.tool_calls.empty()) return same_if(calls_of(a) == calls_of(b));
  const std::string_view one = without_thinking(a.text);
  const std::string_view other = without_thinking(b.text);
  if (one.empty() || other.empty()) return same_if(one == other);
  if (const auto first = as_json(one), second = as_json(other); first || second) return same_if(first == second);

  const std::string_view first = short_answer_in(one);
  const std::string_view second = short_answer_in(other);
  if (!first.empty() && !second.empty() && is_letter(first[0]) == is_letter(second[0])) {
    const double difference = std::abs(value_of(first) - value_of(second));
    return same_if(first == second || difference <= 1e-9 * std::abs(value_of(first)));
  }
  const auto answer_of = [](std::string_view text) {
    return words_in(stated_answer(text).empty() ? text : stated_answer(text));
  };
  // A statement such as "the answer is as follows" only leads up to the answer.
  const auto ends_text = [](std::string_view text) {
    const std::string_view stated = stated_answer(text);
    return stated.empty() ||
           words_in(text.substr(static_cast<size_t>(stated.data() - text.data()) + stated.size())).size() < 8;
  };
  const bool is_same =
      words_in(one) == words_in(other) || (ends_text(one) && ends_text(other) && answer_of(one) == answer_of(other));
  return is_same ? Agreement::kSame : Agreement::kNeedsJudge;
}

}  // namespace reckon::reasoning
