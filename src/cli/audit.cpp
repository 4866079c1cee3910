#include "audit/journal.h"
#include "base/text.h"
#include "cli/commands.h"
#include "json/writer.h"

namespace reckon::cli {
namespace {

int verify(const AuditOptions& options, const config::Config& config, const std::vector<std::string>& files) {
  const audit::Verification result = audit::verify(files, audit::key_of(config, /*may_create=*/false));
  json::Writer out;
  out.begin_object()
      .field("intact", result.problem.empty())
      .field("records", result.records)
      .field("lost", result.lost);
  out.field("last_number", result.last.number)
      .field("last_seal", result.last.seal)
      .field("problem", result.problem)
      .end_object();
  const std::string intact =
      concat(result.records, " records are intact, and ", result.lost, " are noted as lost. The last is number ",
             result.last.number, ", with the seal ", result.last.seal,
             ".\nKeep those two elsewhere: the chain cannot show that its end was cut off.");
  const std::string text = result.problem.empty() ? intact : "The log is not intact. " + result.problem;
  File::append_to("-").write((options.json ? out.take() : text) + "\n");
  return result.problem.empty() ? 0 : 1;
}

int query(const AuditOptions& options, const std::vector<std::string>& files) {
  audit::Query query{options.since, options.until,
                     options.replica.empty() ? "" : parse_url(options.replica).or_throw().text()};
  for (const std::string& time : {query.since, query.until}) {
    if (!time.empty() && !audit::is_time(time))
      fail(Fault::kBadInput, quote(time) + " is not a time", "",
           "write it in UTC, like 2026-03-04 or 2026-03-04T10:15");
  }
  if (!options.tenant.empty()) query.equal.emplace_back("tenant", options.tenant);
  for (const std::string& condition : options.where) {
    const size_t equals = condition.find('=');
    if (equals == std::string::npos)
      fail(Fault::kBadInput, quote(condition) + " is not a condition", "", "write it like guards.effect=blocked");
    query.equal.emplace_back(condition.substr(0, equals), condition.substr(equals + 1));
  }
  const File output = File::append_to("-");
  audit::for_each_line(files, [&](std::string_view line, const std::string& /*file*/, size_t /*number*/) {
    if (const auto record = json::Document::parse(line); record && query.matches(record->root()))
      output.write(concat(line, '\n'));
    return true;
  });
  return 0;
}

}  // namespace

int audit(const AuditOptions& options) {
  config::Config config = options.config.empty() ? config::Config() : config::load(options.config);
  if (options.config.empty()) config.audit.key = environment("RECKON_AUDIT_KEY", environment("RECKON_SECRET"));
  if (!options.files.empty() && config.audit.path.empty()) config.audit.path = options.files.back();
  std::vector<std::string> files = options.files;
  if (files.size() <= 1) files = audit::files_of(files.empty() ? config.audit.path : files[0]);
  if (config.audit.path.empty() || files.empty())
    fail(Fault::kBadInput, "there is no audit log to read", "", "name its file, or pass --config with an audit.path");
  return options.what == "query" ? query(options, files) : verify(options, config, files);
}

}  // namespace reckon::cli
