#include "api/disaggregation.h"

#include "api/format.h"
#include "api/sse.h"
#include "api/turns.h"
#include "base/hash.h"
#include "json/replacements.h"
#include "json/writer.h"

namespace reckon::api {
namespace {

constexpr std::string_view kTicketField = "kv_transfer_params";

bool writes_text(const Route& route) { return route.takes_switch || route.api == Api::kCompletions; }

// Nothing for one prompt that is not in a list. A list of numbers is one prompt of token ids.
std::optional<size_t> batch_size(json::Value body) {
  for (const std::string_view name : {"prompt", "text", "input_ids"}) {
    const json::Value first = body[name].at(0);
    if (first.is_string() || first.is_array()) return body[name].size();
  }
  return std::nullopt;
}

std::string without_ticket(std::string_view text) {
  const auto document = json::Document::parse(text);
  if (!document) return std::string(text);
  json::Replacements changes;
  for (const json::Value holder : {document->root(), document->root()["response"], document->root()["message"]})
    changes.set(holder[kTicketField], "null");
  return changes.apply(*document);
}

}  // namespace

// With several choices or prompts, the first to fetch the blocks would free them under the others. A stored
// conversation is on the decode replica alone, and so would the prompt's log-probabilities have to be.
bool can_use_ticket(const RequestBody& body) {
  const json::Value root = body.root();
  return writes_text(body.route()) && number_in(root["n"]).value_or(1) == 1 && batch_size(root).value_or(1) == 1 &&
         !is_on(root["use_beam_search"]) && !is_on(root["echo"]) && !root["prompt_logprobs"].is_set() &&
         body.view().earlier_response.empty() && !body.view().runs_in_background;
}

BodyChanges asking_for_ticket(const RequestBody& body) {
  const bool is_responses = body.route().api == Api::kResponses;
  BodyChanges changes{
      {"stream", "false"},
      {"stream_options", std::nullopt},
      {"min_tokens", std::nullopt},
      {is_responses ? "max_output_tokens" : "max_tokens", "1"},
      {std::string(kTicketField), R"({"do_remote_decode":true,"do_remote_prefill":false,"remote_engine_id":null,)"
                                  R"("remote_block_ids":null,"remote_host":null,"remote_port":null})"}};
  if (body.root()["max_completion_tokens"].exists()) changes.emplace_back("max_completion_tokens", "1");
  if (is_responses) changes.emplace_back("store", "false");
  // On Messages, a thinking budget must be below max_tokens. It is no part of the prompt.
  if (body.root()["thinking"]["type"].equals("enabled") && body.route().api == Api::kMessages)
    changes.emplace_back("thinking", std::nullopt);
  return changes;
}

std::optional<Ticket> read_ticket(std::string_view reply) {
  const auto document = json::Document::parse(reply);
  const json::Value ticket = document ? document->root()[kTicketField] : json::Value();
  if (!ticket.is_object() || !ticket.has_children()) return std::nullopt;
  return Ticket{std::string(ticket.raw()), ticket["remote_prefill_cached_tokens"].integer()};
}

void hide_tickets(std::string& bytes, bool is_stream) {
  if (bytes.find(kTicketField) == std::string::npos) return;
  if (!is_stream) {
    bytes = without_ticket(bytes);
    return;
  }
  EventFramer framer;
  framer.add(std::exchange(bytes, ""));
  while (const auto frame = framer.next()) {
    std::string event(frame->bytes);
    const size_t begin = event.find('{');
    const size_t size = event.rfind('}') + 1 - begin;
    if (begin != std::string::npos) event.replace(begin, size, without_ticket(event.substr(begin, size)));
    bytes += event;
  }
  bytes += framer.unfinished();
}

bool needs_bootstrap(const RequestBody& body) {
  return writes_text(body.route()) || body.route().path == kSglangGenerate;
}

BodyChanges with_new_room(const RequestBody& body, const Bootstrap& prefill) {
  Random random = Random::from_entropy();
  const std::optional<size_t> batch = batch_size(body.root());
  const auto for_each_prompt = [&](const auto& make) {
    if (!batch) return make();
    std::string list;
    for (size_t i = 0; i < *batch; ++i) append(list, i == 0 ? "[" : ",", make());
    return list + "]";
  };
  // Under its usual way of balancing, the prefill replica works out the rank from the room.
  const auto room = [&] { return concat((random.next() >> 2) / prefill.ranks * prefill.ranks + prefill.rank); };
  return {{"bootstrap_host", for_each_prompt([&] { return json::quoted(prefill.host); })},
          {"bootstrap_port", for_each_prompt([&] { return concat(prefill.port); })},
          {"bootstrap_room", for_each_prompt(room)}};
}

}  // namespace reckon::api
