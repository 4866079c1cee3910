#include "request/steps/select_tools.h"

#include "request/awaited.h"
#include "request/steps/read.h"

namespace reckon::request {
namespace {

// Empty if the embedder does not know the language, or is not done in time.
net::Task<std::vector<size_t>> rank_tools(Request& request, std::string query) {
  std::vector<size_t> ranking;
  const std::vector<std::string> parts = tools::parts_of(query);
  classify::Embedder* embedder = request.snapshot->models.embedder.get();
  if (embedder == nullptr || trim(query).empty() || classify::language_of(parts[0]) != classify::kEnglish)
    co_return ranking;

  const Instant now = request.executor.now();
  const Instant deadline = now + request.config().tools.deadline;
  Awaited<std::vector<classify::Embedding>> of_parts(request);
  Awaited<bool> of_tools(request);
  std::shared_ptr<tools::Ranker> ranker;
  const std::function<void()> start = [&, take_parts = of_parts.receiver(), take_tools = of_tools.receiver()] {
    embedder->embed({request.owner, deadline}, parts, take_parts);
    ranker = request.tools->ranker(embedder->source());
    ranker->embed_tools(*embedder, request.owner, now, take_tools);
  };
  co_await request.executor.offload(start);
  const std::optional<bool> has_tools = co_await of_tools.until(deadline);
  const std::optional<std::vector<classify::Embedding>> embeddings = co_await of_parts.until(deadline);
  if (has_tools != true || !embeddings || embeddings->front().values.empty()) co_return ranking;
  const std::function<void()> rank = [&] { ranking = ranker->rank(parts, *embeddings); };
  co_await request.executor.offload(rank);
  co_return ranking;
}

std::unique_ptr<api::RequestBody> with_selected_tools(const Request& request, const api::RequestBody& body) {
  return with_changes(request, body, {{"tools", request.tools->json()}});
}

bool fits_context(const Request& request) {
  const fleet::Catalog& catalog = request.catalog_in(*request.snapshot);
  const api::View& view = request.body->view();
  const auto fits = [&](const fleet::Model& model) {
    return static_cast<int64_t>(view.prompt_tokens) < model.facts.context.value_or(INT64_MAX);
  };
  const fleet::Model* named = catalog.find(view.model);
  return named != nullptr ? fits(*named) : std::ranges::any_of(catalog.models(), fits);
}

}  // namespace

bool wants_tool_selection(const Request& request) {
  const config::Config& config = request.config();
  return config.tools.select > 0 && !config.shadow && tools::ToolList::can_trim(*request.body, config.tools.select);
}

net::Task<> select_tools(Request& request) {
  std::string question;
  const std::function<void()> read = [&] {
    const api::View& view = request.body->view();
    api::Conversation conversation = api::read_conversation(view);
    // Of a stored conversation, only the replica knows which tools were called.
    const bool is_stored = !view.earlier_response.empty();
    if (!is_stored) question = std::move(conversation.question);
    const tools::Turn turn{request.owner,         is_stored ? request.reasoning->identity() : conversation.first_key,
                           conversation.key,      view.in_tool_loop,
                           fits_context(request), request.is_dry_run(),
                           view.prompt_tokens,    request.executor.now()};
    request.tools =
        std::make_unique<tools::Selection>(request.router.tools, request.config().tools, *request.body, turn);
  };
  co_await run_by_size(request, request.body->size(), read);

  std::vector<size_t> ranking;
  if (request.tools->needs_ranking()) ranking = co_await rank_tools(request, std::move(question));
  if (request.is_cancelled()) co_return;
  const std::function<void()> trim_list = [&] {
    request.tools->choose(ranking, request.decision.tools);
    if (request.tools->is_trimmed()) request.body = with_selected_tools(request, *request.body);
  };
  co_await run_by_size(request, request.body->size(), trim_list);
  if (!request.tools->is_trimmed()) request.tools.reset();
}

net::Task<> add_searched_tools(Request& request, CallSpec& spec, std::string query) {
  std::vector<size_t> ranking;
  if (request.tools->needs_ranking_to_widen(request.decision.tools))
    ranking = co_await rank_tools(request, std::move(query));
  const std::function<void()> widen = [&, now = request.executor.now()] {
    request.tools->widen(ranking, now, request.decision.tools);
    request.body = with_selected_tools(request, *request.body);
    if (spec.body) spec.body = with_selected_tools(request, *spec.body);
  };
  co_await run_by_size(request, request.body->size() + request.tools->list().bytes().size(), widen);
}

}  // namespace reckon::request
