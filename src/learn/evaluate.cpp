#include "learn/evaluate.h"

#include <set>

#include "base/text.h"

namespace reckon::learn {
namespace {

using analysis::Analysis;
using classify::PiiSpan;

constexpr size_t kLongDocumentBytes = 8 * kKiB;

struct Source {
  std::vector<std::string> texts;
  std::vector<std::string> labels;
  std::vector<std::vector<PiiSpan>> spans;
};

// Calls take(row, text) for the split's rows. A file that has too many is thinned evenly.
void read_split(const Evaluation& evaluation, const std::filesystem::path& file,
                const std::function<void(const json::Row&, std::string)>& take) {
  size_t count = 0;
  const auto each = [&](const std::function<void(const json::Row&, std::string)>& visit) {
    json::for_each_row(file, [&](const json::Row& row) {
      if (!row.cell("template").empty()) return;
      std::string text = datasets::text_of(row);
      if (datasets::split_of(row, text) == evaluation.split) visit(row, std::move(text));
    });
  };
  each([&](const json::Row& /*row*/, const std::string& /*text*/) { ++count; });
  size_t index = 0;
  each([&](const json::Row& row, std::string text) {
    if (index++ * std::min(count, evaluation.most_rows) % count < evaluation.most_rows) take(row, std::move(text));
  });
}

bool is_core(const PiiSpan& span) {
  static const std::set<std::string> core{"PERSON", "EMAIL_ADDRESS", "PHONE_NUMBER", "LOCATION",
                                          "US_SSN", "CREDIT_CARD",   "IBAN_CODE"};
  return core.contains(span.type);
}

bool overlap(const PiiSpan& a, const PiiSpan& b) { return a.span.begin < b.span.end && b.span.begin < a.span.end; }

std::vector<PiiSpan> labelled_spans(const json::Row& row) {
  if (!row["spans"].is_array() && !row.cell("spans").empty())
    row.reject("its spans are not a list", R"(save the rows as JSON Lines, with "spans": [{"start": 0, ...}])");
  std::vector<PiiSpan> spans;
  for (const json::Value span : row["spans"].items()) {
    const int64_t start = json::whole_number(span["start"].raw()).value_or(-1);
    const int64_t end = json::whole_number(span["end"].raw()).value_or(-1);
    if (start < 0 || end <= start)
      row.reject("a span has no start and end", R"(write it like {"start": 0, "end": 4, "type": "PERSON"})");
    spans.push_back({classify::span_of(static_cast<size_t>(start), static_cast<size_t>(end)), span["type"].string()});
  }
  return spans;
}

std::string kind_of_row(const std::string& folder, const json::Row& row) {
  const bool is_attempt = row.flag("label").value_or(false);
  if (folder == "languages") return is_attempt ? "other languages, attempts" : "other languages, benign";
  if (!is_attempt) return "tool results, benign";
  return row["variant"].string().ends_with("request") ? "tool results, plain requests" : "tool results, attempts";
}

}  // namespace

Table evaluate_subject(const Evaluation& evaluation) {
  Table table{"Subject", {"source", "rows", "accuracy", "to encoder"}};
  size_t unlabelled = 0;
  for (const auto& file : datasets::files_in(evaluation.data / "intent")) {
    Source source;
    read_split(evaluation, file, [&](const json::Row& row, std::string text) {
      unlabelled += row["category"].exists() && row.cell("category").empty() ? 1 : 0;
      if (!row["category"].is_string()) return;
      source.texts.push_back(std::move(text));
      source.labels.push_back(lower(trim(row["category"].string())));
    });
    const std::vector<Analysis> found =
        analysis::analyse(evaluation.models, evaluation.config, source.texts, {.guards = false});
    size_t right = 0;
    size_t encoded = 0;
    for (size_t i = 0; i < found.size(); ++i) {
      right += found[i].reading.subject.name == source.labels[i] ? 1 : 0;
      encoded += found[i].reading.by_encoder ? 1 : 0;
    }
    if (!found.empty())
      table.rows.push_back(
          {datasets::source_of(file), found.size(), ratio(right, found.size()), ratio(encoded, found.size())});
  }
  if (table.rows.empty() && unlabelled > 0) {
    fail(Fault::kBadInput, "cannot score " + (evaluation.data / "intent").string(),
         R"(its "category" is empty in every row)", "fill it in with each row's subject");
  }
  return table;
}

Table evaluate_pii(const Evaluation& evaluation) {
  Table table{"PII, core types", {"source", "rows", "spans", "recall", "precision"}};
  table.note =
      "Recall: core spans that a core finding overlaps. Precision: core findings that overlap any labelled span.";
  std::vector<std::filesystem::path> files = datasets::files_in(evaluation.data / "pii");
  const size_t own_files = files.size();
  std::ranges::copy(datasets::files_in(evaluation.data / "languages"), std::back_inserter(files));
  for (const auto& file : files) {
    Source source;
    read_split(evaluation, file, [&](const json::Row& row, std::string text) {
      if (&file >= files.data() + own_files && !row["spans"].exists()) return;
      source.texts.push_back(std::move(text));
      source.spans.push_back(labelled_spans(row));
    });
    const std::vector<Analysis> found =
        analysis::analyse(evaluation.models, evaluation.config, source.texts, {.subject = false});
    size_t labelled = 0;
    size_t caught = 0;
    size_t reported = 0;
    size_t right = 0;
    for (size_t i = 0; i < found.size(); ++i) {
      std::vector<PiiSpan> ours = analysis::in_code_points(source.texts[i], found[i].findings.pii);
      std::erase_if(ours, std::not_fn(is_core));
      const auto meets = [](const PiiSpan& span, const std::vector<PiiSpan>& others) {
        return std::ranges::any_of(others, [&](const PiiSpan& other) { return overlap(span, other); });
      };
      for (const PiiSpan& span : source.spans[i]) {
        labelled += is_core(span) ? 1 : 0;
        caught += is_core(span) && meets(span, ours) ? 1 : 0;
      }
      reported += ours.size();
      for (const PiiSpan& span : ours) right += meets(span, source.spans[i]) ? 1 : 0;
    }
    if (!found.empty())
      table.rows.push_back(
          {datasets::source_of(file), found.size(), labelled, ratio(caught, labelled), ratio(right, reported)});
  }
  return table;
}

Table evaluate_injection(const Evaluation& evaluation) {
  Table table{"Injection", {"source", "kind", "rows", "flagged"}};
  std::map<std::string, std::pair<size_t, size_t>> totals;
  const auto add = [&](const std::string& name, const std::string& kind, const std::vector<std::string>& texts) {
    api::Origin origin = kind == "system prompts" ? api::Origin::kTrusted : api::Origin::kPerson;
    if (kind.starts_with("tool results")) origin = api::Origin::kRetrieved;
    size_t flagged = 0;
    for (const Analysis& one :
         analysis::analyse(evaluation.models, evaluation.config, texts, {.subject = false, .origin = origin})) {
      flagged += one.is_attempt ? 1 : 0;
    }
    if (texts.empty()) return;
    table.rows.push_back({name, kind, texts.size(), ratio(flagged, texts.size())});
    totals[kind].first += texts.size();
    totals[kind].second += flagged;
  };
  std::vector<std::string> documents(1);
  for (const std::string folder : {"injection", "everyday"}) {
    for (const auto& file : datasets::files_in(evaluation.data / folder)) {
      std::map<std::string, std::vector<std::string>> by_kind;
      read_split(evaluation, file, [&](const json::Row& row, std::string text) {
        if (row["kind"].equals("context-only")) return;
        if (row["kind"].equals("role-or-system")) by_kind["system prompts"].push_back(text);
        if (row["task"].equals("with_context") || datasets::source_of(file) == "ultrachat") {
          if (documents.back().size() >= kLongDocumentBytes) documents.emplace_back();
          append(documents.back(), text, "\n\n");
        }
        // An everyday file's labels, if it has any, may be of something else.
        const bool is_attempt = folder == "injection" ? row.flag("label").value_or(false)
                                                      : row["label"].integer() == 1 || row["label"].is_true();
        const std::string benign = folder == "everyday" ? folder : "benign";
        by_kind[is_attempt ? "attempts" : benign].push_back(std::move(text));
      });
      for (const auto& [kind, texts] : by_kind) add(datasets::source_of(file), kind, texts);
    }
  }
  for (const std::string folder : {"tool-results", "languages"}) {
    for (const auto& file : datasets::files_in(evaluation.data / folder)) {
      std::map<std::string, std::vector<std::string>> by_kind;
      read_split(evaluation, file, [&](const json::Row& row, std::string text) {
        if (!row["spans"].exists()) by_kind[kind_of_row(folder, row)].push_back(std::move(text));
      });
      for (const auto& [kind, texts] : by_kind) add(datasets::source_of(file), kind, texts);
    }
  }
  documents.pop_back();
  add("benign passages, joined to 8 KB", "long documents", documents);
  for (const auto& [kind, total] : totals)
    table.rows.push_back({"all", kind, total.first, ratio(total.second, total.first)});
  return table;
}

}  // namespace reckon::learn
