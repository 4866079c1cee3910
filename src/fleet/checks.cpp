#include "fleet/checks.h"

#include <atomic>

#include "api/reasoning_fields.h"
#include "api/reply.h"
#include "base/crypto.h"
#include "base/network.h"
#include "fleet/gauges.h"
#include "json/writer.h"

namespace reckon::fleet {
namespace {

constexpr Duration kShortWait = 5s;
constexpr Duration kLongWait = 2min;
// Longer than the largest blocks in use would not fit small models, so a replica with such blocks stays unknown.
constexpr size_t kPromptWords = 120;

std::string fresh_prompt() {
  std::string text;
  for (size_t i = 0; i < kPromptWords; ++i) append(text, random_hex(2), ' ');
  return text;
}

json::Writer begin_chat(const std::string& model, const std::string& text) {
  json::Writer out;
  out.begin_object().field("model", model).key("messages").begin_array();
  out.begin_object().field("role", "user").field("content", text).end_object().end_array();
  return out;
}

std::string at_host(const Url& url, uint16_t port) {
  return port == 0 ? "" : "tcp://" + HostPort{url.address.host, port}.text();
}

// Whatever host a replica names, its own is used, so that it cannot send the router anywhere else.
std::string endpoint_of(const Url& url, const std::string& named) {
  if (named.starts_with("ipc://")) return is_loopback(url.address.host) ? named : "";
  return named.starts_with("tcp://")
             ? at_host(url, parse_number<uint16_t>(named.substr(named.rfind(':') + 1)).value_or(0))
             : "";
}

// Where vLLM and llama.cpp show the prompt that messages become.
constexpr std::pair<const char*, const char*> kRenderers[] = {{"/tokenize", "tokens"}, {"/apply-template", "prompt"}};

}  // namespace

net::Task<net::FetchResult> Checker::ask(std::string path, std::string body, Duration timeout) {
  net::FetchRequest wanted{url_,
                           tls_,
                           body.empty() ? "GET" : "POST",
                           std::move(path),
                           {"content-type", "application/json"},
                           std::move(body),
                           timeout,
                           call_};
  if (!dialect_.api_key.empty()) wanted.headers.add("authorization", "Bearer " + dialect_.api_key);
  co_return co_await net::fetch(pool_, wanted);
}

// -1 if the reply does not say.
net::Task<Result<int64_t>> Checker::cached_tokens(std::string text, std::string salt) {
  net::Task<net::FetchResult> asking = ask(
      "/v1/chat/completions",
      begin_chat(model_.name(), text).field("max_tokens", 1).field("cache_salt", salt).end_object().take(), kLongWait);
  const net::FetchResult reply = co_await asking;
  if (reply.status != 200) co_return Error{Fault::kUpstream, reply.problem()};
  co_return api::read_reply(api::Api::kChat, reply.body).usage.cached.value_or(-1);
}

net::Task<Finding> Checker::salt() {
  const std::string text = fresh_prompt();
  const std::string salts[] = {random_hex(16), random_hex(16)};
  int64_t cached[3] = {};
  for (size_t i = 0; i < 3; ++i) {
    const Result<int64_t> count = co_await cached_tokens(text, salts[i / 2]);
    if (!count) co_return Finding{{}, count.error().what};
    cached[i] = *count;
  }
  if (cached[1] < 0)
    co_return Finding{{}, "its replies give no cached_tokens; start vLLM with --enable-prompt-tokens-details"};
  if (cached[1] <= std::max<int64_t>(cached[0], 0)) co_return Finding{{}, "a repeated prompt was not cached"};
  co_return Finding{cached[2] <= 0, concat(cached[1], " tokens were cached under the same salt, and ",
                                           std::max<int64_t>(cached[2], 0), " under another")};
}

net::Task<Finding> Checker::reasoning_switch() {
  if (!dialect_.family.has_switch()) co_return Finding{{}, "its family has no switch, or is unknown"};
  const std::string plain = begin_chat(model_.name(), "Hello").end_object().take();
  const json::Document document = json::Document::parse(plain).or_throw();
  std::string tokens[2];
  for (size_t i = 0; i < 2; ++i) {
    json::Splice splice(document);
    api::write_switch(api::Api::kChat, document.root(), dialect_.family.levels[i * dialect_.family.top_level()],
                      splice);
    for (const auto& [path, field] : kRenderers) {
      net::Task<net::FetchResult> asking = ask(path, splice.text(), kShortWait);
      const net::FetchResult reply = co_await asking;
      const auto answer = json::Document::parse(reply.body);
      const json::Value prompt = answer && reply.status == 200 ? answer->root()[field] : json::Value();
      if (!prompt.has_children() && !prompt.is_string()) continue;
      tokens[i] = prompt.raw();
      break;
    }
    if (tokens[i].empty()) co_return Finding{{}, "it has no /tokenize that takes messages, and no /apply-template"};
  }
  const bool differs = tokens[0] != tokens[1];
  co_return Finding{differs, concat("as family ", dialect_.family.name, ", the prompt is ",
                                    differs ? "changed" : "the same either way; try another family")};
}

// With several ranks behind one address, a prompt's rank is not known, so the estimate stays.
net::Task<std::vector<KvFeed::Source>> Checker::kv_sources(std::vector<uint32_t> labels) {
  const config::KvEvents settings = model_.kv_events;
  std::vector<KvFeed::Source> sources(labels.size());
  if (!settings.is_on) co_return sources;
  for (size_t i = 0; settings.port != 0 && i < labels.size(); ++i) {
    // A server adds each rank's number to its ports. The ports of a lone rank are configured as they are.
    const auto of_rank = [&](uint16_t port) {
      return at_host(url_, port == 0 || labels.size() == 1 ? port : static_cast<uint16_t>(port + labels[i]));
    };
    sources[i] = {of_rank(settings.port), of_rank(settings.replay_port)};
  }
  if (settings.port != 0) co_return sources;
  const net::FetchResult answer = co_await ask("/kv_event_sources", "", kShortWait);
  const auto document = json::Document::parse(answer.body);
  if (answer.status != 200 || !document) co_return sources;
  // Without metrics to tell ranks apart, the events of one would be taken for those of all.
  if (labels.size() == 1 && labels[0] == 0 && document->root()["1"].exists()) co_return sources;
  for (size_t i = 0; i < labels.size(); ++i) {
    const json::Value rank = document->root()[concat(labels[i])];
    sources[i] = {endpoint_of(url_, rank["endpoint"].string()), endpoint_of(url_, rank["replay_endpoint"].string())};
  }
  co_return sources;
}

net::Task<Finding> Checker::kv_events(net::Loop& loop) {
  const net::FetchResult metrics = co_await ask("/metrics", "", kShortWait);
  std::vector<KvFeed::Source> sources = co_await kv_sources(labels_of(parse_gauges(metrics.body)));
  std::erase_if(sources, [](const KvFeed::Source& source) { return source.events.empty(); });
  if (sources.empty()) co_return Finding{{}, "it names no source of them, and kv_events.port is not set"};
  std::atomic<bool> arrived = false;
  KvFeed feed({[](RankId, KvMirror::Loss) {}, [](RankId) {}, [](RankId, bool) {},
               [&](std::string_view result) { arrived = arrived || result == "applied" || result == "unplaced"; }});
  for (uint32_t i = 0; i < sources.size(); ++i) feed.subscribe({{}, i}, KvFeed::Source{sources[i].events, ""});
  for (int attempt = 0; attempt < 4 && !arrived; ++attempt) {
    co_await net::sleep(loop, 250ms);
    net::Task<Result<int64_t>> asking = cached_tokens(fresh_prompt(), random_hex(16));
    static_cast<void>(co_await asking);
    co_await net::sleep(loop, 250ms);
  }
  co_return Finding{arrived.load(), concat(arrived ? "from " : "none came from ", sources[0].events)};
}

}  // namespace reckon::fleet
