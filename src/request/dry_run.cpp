#include "request/dry_run.h"

#include "audit/record.h"
#include "json/writer.h"
#include "request/failover.h"
#include "request/prepare.h"

namespace reckon::request {
namespace {

// Gives the body, and is never answered.
class DryRunClient final : public net::Downstream {
 public:
  explicit DryRunClient(const DryRunInput& input) : input_(input) {}

  [[nodiscard]] const net::Head& head() const override { return input_.head; }
  net::Task<Result<std::string>> read_body(ByteClaim& /*claim*/) override { co_return input_.body; }
  void watch(std::function<void()> /*on_leave*/) override {}
  void stop_watching() override {}
  void begin(int /*status*/, const net::HeaderBlock& /*headers*/, std::optional<size_t> /*length*/) override {}
  net::Task<bool> send(std::string_view /*bytes*/, bool /*last*/) override { co_return false; }

 private:
  const DryRunInput& input_;
};

class NoTransport final : public Transport {
 public:
  std::unique_ptr<Connection> new_connection(bool /*is_relayed*/) override { return nullptr; }
};

// What the classifier would read of this request, or "".
std::string question_in(const DryRunInput& input) {
  const auto match = api::match_route("POST", input.head.target);
  const auto document = json::Document::parse(input.body);
  if (!match || !document) return "";
  const auto view = api::read_view(*match->route, document->root());
  return view ? api::read_conversation(*view).question : "";
}

net::Task<> write_signals(json::Writer& out, const Request& request, const DryRunInput& input) {
  const Snapshot& snapshot = *request.snapshot;
  if (!snapshot.models.classifier) co_return;
  const std::string question[] = {question_in(input)};
  const std::unique_ptr<Wakeup> wakeup = request.executor.new_wakeup();
  const auto results = std::make_shared<std::vector<analysis::Analysis>>();
  analysis::analyse(snapshot.models, snapshot.config, question, {},
                    [results, wake = wakeup->waker()](std::vector<analysis::Analysis> found) {
                      *results = std::move(found);
                      wake();
                    });
  const bool has_come = co_await wakeup->wait_until(request.executor.now() + input.patience);
  if (!has_come) co_return;
  out.field("question", question[0]).key("signals").begin_object();
  analysis::write_findings(out, snapshot.config, question[0], results->front());
  out.end_object();
}

void write_edits(json::Writer& out, const EditedBody& edited) {
  constexpr std::string_view kHidden = "(the tenant's, which is secret)";
  std::string body = edited.text();
  out.key("edits").begin_array();
  for (const auto& [path, value] : edited.summary()) {
    out.begin_object().field("path", path);
    if (path == "cache_salt" && value) {
      out.field("set", kHidden).end_object();
      for (size_t at = body.find(*value); at != std::string::npos; at = body.find(*value))
        body.replace(at, value->size(), json::quoted(kHidden));
      continue;
    }
    value ? out.key("set").raw(*value) : out.field("removed", true);
    out.end_object();
  }
  out.end_array().field("body", body);
}

}  // namespace

net::Task<std::string> explain(Router& router, Executor& executor, const DryRunInput& input) {
  Request request(router, executor, {.head = input.head, .random = input.random, .dry_run = input.terms});
  DryRunClient client(input);
  Prepared prepared = co_await prepare(request, client);

  const NoTransport transport;
  std::optional<Failover> failover;
  std::unique_ptr<EditedBody> body;
  if (auto* spec = std::get_if<CallSpec>(&prepared)) {
    failover.emplace(request, transport, std::move(*spec));
    const auto lease = co_await failover->pick_replica();
    if (lease) body = failover->edit_body();
    if (!lease) prepared = request.refuse(lease.error());
    request.decision.answer_with(failover->index());
  }

  json::Writer out;
  out.begin_object().key("decision").begin_object();
  audit::write_choices(out, request.decision);
  out.end_object().field("reason", meaning_of(request.decision.why));
  co_await write_signals(out, request, input);
  if (const auto* answer = std::get_if<Answer>(&prepared)) {
    out.field("status", answer->status).key("reply").raw(answer->body);
  } else {
    write_edits(out, *body);
  }
  co_return out.end_object().take();
}

std::string chat_request(std::string_view text, std::string_view model) {
  return concat(R"({"model":)", json::quoted(model), R"(,"messages":[{"role":"user","content":)", json::quoted(text),
                "}]}");
}

}  // namespace reckon::request
