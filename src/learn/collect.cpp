#include "learn/collect.h"

#include "api/reasoning_fields.h"
#include "api/reply.h"
#include "base/file.h"
#include "base/log.h"
#include "base/progress.h"
#include "fleet/catalog.h"
#include "json/writer.h"
#include "net/fetch.h"

namespace reckon::learn {
namespace {

constexpr size_t kAttempts = 3;
constexpr size_t kLargestJournal = 2 * kGiB;

class Collector {
 public:
  Collector(const config::Config& config, const CollectSettings& settings) : config_(config), settings_(settings) {
    if (settings.endpoint.tls) tls_ = net::make_client_tls(config.tls.replica_ca);
    if (!settings.api_key.empty()) headers_.add("authorization", "Bearer " + settings.api_key);
  }

  std::vector<datasets::Outcome> run(const std::vector<datasets::Question>& questions) {
    loop_.post([&] { net::spawn(start(questions)); });
    loop_.run();
    progress_.reset();
    if (error_) throw Failure(*error_);
    std::vector<datasets::Outcome> outcomes;
    for (const datasets::Question& question : questions) {
      outcomes.push_back(known_.at(question.prompt));
      outcomes.back().source = model_.name();
    }
    return outcomes;
  }

 private:
  net::Task<net::FetchResult> fetch(std::string_view path, std::string body) {
    const net::FetchRequest wanted{settings_.endpoint,    tls_,     body.empty() ? "GET" : "POST",
                                   std::string(path),     headers_, std::move(body),
                                   config_.timeouts.reply};
    co_return co_await net::fetch(pool_, wanted);
  }

  void choose_model(const net::FetchResult& listing) {
    const fleet::Replica replica{
        {}, settings_.endpoint, "", fleet::parse_listing(listing.status == 200 ? listing.body : "")};
    config::Config config = config_;
    config.models = {{.name = settings_.model, .family = settings_.family, .replicas = {settings_.endpoint}}};
    const fleet::Catalog catalog(config, {replica});
    if (catalog.models().empty()) {
      fail(Fault::kUpstream, settings_.endpoint.text() + " lists no model", listing.problem(),
           "check the address and RECKON_BACKEND_KEY, or pass --model");
    }
    model_ = catalog.models()[0];
    if (model_.family.has_switch()) return;
    fail(Fault::kBadConfig, concat("no reasoning switch is known for ", quote(model_.name())), "",
         "pass --family with one of: " + join(config.families.names(), ", "));
  }

  // A line that an interruption cut short is dropped.
  void open_journal() {
    const std::string& path = settings_.journal;
    journal_ = File::append_to(path);
    const std::string text = read_file(path, kLargestJournal);
    if (!text.empty() && !text.ends_with('\n')) std::filesystem::resize_file(path, text.rfind('\n') + 1);
    json::for_each_row(path, [&](const json::Row& row) {
      if (!row["model"].equals(model_.name()))
        row.reject("it is of another model", "keep each model's outcomes in a file of its own");
      datasets::Outcome outcome = datasets::read_outcome(row);
      known_[outcome.prompt] = outcome;
    });
  }

  net::Task<> start(const std::vector<datasets::Question>& questions) {
    const net::FetchResult listing = co_await fetch("/v1/models", "");
    try {
      choose_model(listing);
      open_journal();
    } catch (const Failure& failure) {
      error_ = failure.error();
    }
    for (const datasets::Question& question : questions) {
      if (!known_.contains(question.prompt)) waiting_.push_back(&question);
    }
    if (waiting_.size() < questions.size())
      log::info(concat(questions.size() - waiting_.size(), " questions are answered already"));
    progress_.emplace("asking", waiting_.size());
    workers_ = settings_.concurrency;
    for (size_t i = 0; i < settings_.concurrency; ++i) net::spawn(work());
  }

  [[nodiscard]] std::string request(const datasets::Question& question, bool thinks) const {
    json::Writer out;
    out.begin_object()
        .field("model", model_.name())
        .field("max_tokens", settings_.max_tokens)
        .key("messages")
        .begin_array();
    const std::string plain = out.begin_object()
                                  .field("role", "user")
                                  .field("content", datasets::exam_prompt(question))
                                  .end_object()
                                  .end_array()
                                  .end_object()
                                  .take();
    const json::Document document = json::Document::parse(plain).or_throw();
    json::Splice splice(document);
    api::write_switch(api::Api::kChat, document.root(), thinks ? model_.family.levels.back() : model_.family.levels[0],
                      splice);
    return splice.text();
  }

  net::Task<datasets::Outcome::Mode> ask(const datasets::Question& question, bool thinks) {
    for (size_t attempt = 1; !error_; ++attempt) {
      const Instant start = Clock::now();
      net::Task<net::FetchResult> asking = fetch("/v1/chat/completions", request(question, thinks));
      const net::FetchResult reply = co_await asking;
      const auto document = json::Document::parse(reply.body);
      if (reply.status == 200 && document && document->root()["choices"].has_children()) {
        const auto tokens = api::read_reply(api::Api::kChat, reply.body).usage.output;
        const std::string content = document->root()["choices"].at(0)["message"]["content"].string();
        co_return datasets::Outcome::Mode{datasets::is_correct(content, question.answer),
                                          tokens ? std::optional<double>(*tokens) : std::nullopt,
                                          seconds(Clock::now() - start)};
      }
      if (attempt == kAttempts || (reply.status / 100 == 4 && reply.status != 429)) {
        error_ = Error{Fault::kUpstream, "cannot ask " + quote(question.prompt), reply.problem(),
                       "fix that, perhaps with a lower --max-tokens, and run the command again; it goes on from here"};
      } else {
        co_await net::sleep(loop_, 500ms * static_cast<int>(attempt * attempt));
      }
    }
    co_return datasets::Outcome::Mode();
  }

  net::Task<> work() {
    while (!waiting_.empty() && !error_) {
      const datasets::Question& question = *waiting_.front();
      waiting_.pop_front();
      datasets::Outcome outcome{
          .prompt = question.prompt, .pairing = "switch", .category = question.category, .split = question.split};
      outcome.off = co_await ask(question, false);
      outcome.on = co_await ask(question, true);
      if (!outcome.off.seconds || !outcome.on.seconds) break;
      try {
        journal_->write(datasets::format_outcome(outcome, model_.name()));
      } catch (const Failure& failure) {
        error_ = failure.error();
      }
      known_[question.prompt] = std::move(outcome);
      progress_->advance();
    }
    if (--workers_ == 0) loop_.stop();
  }

  const config::Config& config_;
  const CollectSettings& settings_;
  net::Loop loop_;
  net::ConnectionPool pool_{loop_};
  net::TlsContext tls_;
  net::HeaderBlock headers_{"content-type", "application/json"};
  fleet::Model model_;
  std::optional<File> journal_;
  std::map<std::string, datasets::Outcome> known_;
  std::deque<const datasets::Question*> waiting_;
  std::optional<Progress> progress_;
  size_t workers_ = 0;
  std::optional<Error> error_;
};

}  // namespace

std::vector<datasets::Outcome> collect_outcomes(const config::Config& config, const CollectSettings& settings,
                                                const std::vector<datasets::Question>& questions) {
  return Collector(config, settings).run(questions);
}

}  // namespace reckon::learn
