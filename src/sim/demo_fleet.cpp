#include "sim/demo_fleet.h"

#include "api/errors.h"
#include "base/hash.h"
#include "base/text.h"
#include "json/writer.h"
#include "sim/live_engine.h"
#include "sim/script.h"

namespace reckon::sim {
namespace {

constexpr size_t kBlockTokens = 64;
constexpr size_t kBytesPerToken = 4;

net::HeaderBlock json_headers() { return {"content-type", "application/json"}; }

// Four bytes stand for a token.
std::string render(json::Value request) {
  std::string text(request["tools"].raw());
  for (const json::Value message : request["messages"].items())
    append(text, message["role"].string(), message["content"].raw());
  return text;
}

std::vector<Block> cut_blocks(std::string_view text, std::string_view salt) {
  std::vector<Block> blocks;
  for (uint64_t hash = hash64(salt); text.size() >= kBlockTokens * kBytesPerToken;
       text.remove_prefix(kBlockTokens * kBytesPerToken)) {
    hash = hash64(text.substr(0, kBlockTokens * kBytesPerToken), hash);
    blocks.push_back({hash, static_cast<uint32_t>((blocks.size() + 1) * kBlockTokens)});
  }
  return blocks;
}

std::string token_ids(std::string_view text) {
  json::Writer out;
  out.begin_object().key("token_ids").begin_array();
  for (; !text.empty(); text.remove_prefix(std::min(text.size(), kBytesPerToken)))
    out.value(hash64(text.substr(0, kBytesPerToken)) % 100'000);
  return out.end_array().end_object().take();
}

}  // namespace

class DemoFleet::Replica final : public net::Handler {
 public:
  Replica(net::Loop& loop, const Hardware& hardware, size_t ranks)
      : loop_(loop), server_(loop, {"127.0.0.1", 0}, {{&loop, this}}, {}) {
    while (ranks_.size() < ranks) ranks_.emplace_back(loop, hardware, kBlockTokens);
  }

  net::Server& server() { return server_; }
  [[nodiscard]] bool is_idle() const {
    return server_.connections() == 0 && std::ranges::none_of(ranks_, &LiveEngine::is_stepping);
  }

  net::Task<> handle(net::HttpRequest& request) override {
    const std::string path = request.head().target.substr(0, request.head().target.find('?'));
    if (path == "/v1/chat/completions" || path == "/v1/chat/completions/render") {
      co_await chat(request, path.ends_with("render"));
    } else if (const std::string page = page_at(path); !page.empty()) {
      co_await request.reply(200, json_headers(), page);
    } else {
      const Error error{Fault::kNotFound, "the simulated fleet serves chat completions only", "",
                        "use --backend with a real server"};
      co_await refuse(request, error);
    }
  }

  net::Task<> refuse(net::HttpRequest& request, const Error& error) override {
    const std::string body = api::error_body(api::error_style(request.head().target), error);
    co_await request.reply(api::status_of(error.fault), json_headers(), body);
  }

 private:
  [[nodiscard]] std::string page_at(std::string_view path) const {
    if (path == "/version") return R"({"version":"0.35.0"})";
    if (path == "/health" || path == "/v1/models")
      return concat(R"({"object":"list","data":[{"object":"model","owned_by":"vllm","id":")", kModel, R"("}]})");
    if (path != "/metrics") return "";
    std::string page;
    for (size_t i = 0; i < ranks_.size(); ++i) {
      const Gauges now = ranks_[i].engine().gauges();
      const std::string label = concat("{engine=\"", i, "\"");
      append(page, "vllm:num_requests_running", label, "} ", now.running, "\nvllm:num_requests_waiting", label, "} ",
             now.waiting, "\nvllm:kv_cache_usage_perc", label, "} ", now.occupancy, "\nvllm:cache_config_info", label,
             ",block_size=\"", now.block_tokens, "\",kv_cache_size_tokens=\"", now.cache_tokens, "\",num_gpu_blocks=\"",
             now.cache_tokens / now.block_tokens, "\"} 1\n");
    }
    return page;
  }

  // Left alone, vLLM goes by load. Null if the rank that is named does not exist.
  LiveEngine* rank_for(const net::Head& head) {
    if (const auto named = parse_number<size_t>(head.get("x-data-parallel-rank")))
      return *named < ranks_.size() ? &ranks_[*named] : nullptr;
    return &*std::ranges::min_element(ranks_, {}, &LiveEngine::load);
  }

  net::Task<> chat(net::HttpRequest& request, bool only_renders) {
    ByteClaim claim(budget_);
    const Result<std::string> body = co_await request.read_body(claim);
    const Result<json::Document> document = body ? json::Document::parse(*body) : body.error();
    const json::Value root = document ? document->root() : json::Value();
    const std::string text = render(root);
    const Script script(root, "chatcmpl-" + hex(++replies_), text.size() / kBytesPerToken + 1);
    LiveEngine* rank = rank_for(request.head());
    if (rank == nullptr) {
      const Error error{Fault::kBadInput, "data_parallel_rank is out of range", "", "name a lower one"};
      co_return co_await refuse(request, error);
    }
    const Engine& engine = rank->engine();
    if (!root["messages"].has_children() || !engine.can_hold(script.prompt_tokens() + script.tokens())) {
      const Error error =
          document ? Error{Fault::kBadInput, "the request has no messages, or is too long", "", "send one that is not"}
                   : document.error();
      co_return co_await refuse(request, error);
    }
    if (only_renders) {
      const std::string ids = token_ids(text);
      co_return static_cast<void>(co_await request.reply(200, json_headers(), ids));
    }
    const std::vector<Block> blocks = cut_blocks(text, root["cache_salt"].raw());
    const Sequence sequence{replies_, blocks, script.prompt_tokens(), script.tokens(), script.has_ticket()};
    if (sequence.is_prefilled)
      co_await net::sleep(loop_,
                          duration_of(engine.hardware().transfer_time(engine.uncached(blocks, sequence.prompt))));
    LiveEngine::Listener listener(*rank, sequence);
    request.watch([&listener] {
      listener.has_left = true;
      listener.wake();
    });
    const bool streams = root["stream"].is_true();
    if (streams) request.begin(200, {"content-type", "text/event-stream; charset=utf-8"}, std::nullopt);
    for (size_t sent = 0; sent < script.tokens() && !listener.has_left;) {
      co_await listener.woken.wait_until(Clock::now() + 1min);
      const size_t from = std::exchange(sent, listener.sequence.generated);
      const std::string events = streams ? script.events(from, sent, listener.sequence.cached) : "";
      if (!events.empty()) co_await request.send(events, sent == script.tokens());
    }
    request.stop_watching();
    const std::string whole = script.body(listener.sequence.cached);
    if (!streams) co_await request.reply(200, json_headers(), whole);
  }

  net::Loop& loop_;
  std::deque<LiveEngine> ranks_;
  ByteBudget budget_;
  size_t replies_ = 0;
  net::Server server_;
};

DemoFleet::DemoFleet(size_t replicas, const std::vector<Hardware>& hardware, size_t ranks) {
  for (size_t i = 0; i < replicas; ++i)
    replicas_.push_back(std::make_unique<Replica>(loop_, hardware[i % hardware.size()], ranks));
  thread_ = std::jthread([this] { loop_.run(); });
}

DemoFleet::~DemoFleet() {
  loop_.post([this] { net::spawn(close()); });
  thread_.join();
}

net::Task<> DemoFleet::close() {
  for (const auto& replica : replicas_) replica->server().abort();
  while (!std::ranges::all_of(replicas_, &Replica::is_idle)) co_await net::sleep(loop_, 1ms);
  loop_.stop();
}

std::vector<Url> DemoFleet::urls() const {
  std::vector<Url> all;
  all.reserve(replicas_.size());
  for (const auto& replica : replicas_) all.push_back({.address = replica->server().address()});
  return all;
}

}  // namespace reckon::sim
