// The request core with no sockets: a fake clock, replicas that follow scripts, and a client that can leave.
#pragma once

#include <map>

#include "request/background.h"
#include "request/serve.h"
#include "support.h"

namespace reckon::request {

// Time passes only when nothing else can run.
class FakeExecutor final : public Executor {
 public:
  [[nodiscard]] Instant now() const override { return now_; }
  std::unique_ptr<Wakeup> new_wakeup() override { return std::make_unique<FakeWakeup>(*this); }
  net::Task<> offload(const std::function<void()>& work) override {
    co_await new_wakeup()->wait_until(now_ + 1ms);
    work();
  }

  void after(Duration delay, std::function<void()> work) { due_.emplace(now_ + delay, std::move(work)); }
  void run() {
    while (!due_.empty()) {
      auto next = due_.extract(due_.begin());
      now_ = std::max(now_, next.key());
      next.mapped()();
    }
  }

 private:
  class FakeWakeup final : public Wakeup {
   public:
    explicit FakeWakeup(FakeExecutor& executor) : executor_(executor) {}
    ~FakeWakeup() override { EXPECT_FALSE(state_->waiter) << "a Wakeup was destroyed while it was waited on"; }

    std::function<void()> waker() override {
      return [&executor = executor_, state = state_] {
        executor.after({}, [&executor, state] {
          state->is_woken = true;
          if (!state->waiter) return;
          executor.due_.erase(state->timer);
          std::exchange(state->waiter, {}).resume();
        });
      };
    }

    net::Task<bool> wait_until(Instant deadline) override {
      Sleep sleep{{}, *this, deadline};
      if (!state_->is_woken) co_await sleep;
      co_return std::exchange(state_->is_woken, false);
    }

   private:
    struct State {
      bool is_woken = false;
      std::coroutine_handle<> waiter;
      std::multimap<Instant, std::function<void()>>::iterator timer;
    };
    struct Sleep : std::suspend_always {
      FakeWakeup& wakeup;
      Instant deadline;

      void await_suspend(std::coroutine_handle<> waiter) {
        wakeup.state_->waiter = waiter;
        wakeup.state_->timer = wakeup.executor_.due_.emplace(
            deadline, [state = wakeup.state_] { std::exchange(state->waiter, {}).resume(); });
      }
    };

    FakeExecutor& executor_;
    std::shared_ptr<State> state_ = std::make_shared<State>();
  };

  Instant now_ = Instant() + 1h;
  std::multimap<Instant, std::function<void()>> due_;
};

// What a replica does with one attempt. Point 0 is the head, and each piece of the body is another point.
struct Script {
  enum class Fault : uint8_t { kNone, kUnreachable, kBreaks, kStalls };

  int status = 200;
  bool is_stream = false;
  std::vector<std::string> pieces{};
  Fault fault = Fault::kNone;
  size_t fault_at = 0;
  ProxyReport proxy{};
};

constexpr Duration kBetweenPoints = 10ms;

class ScriptedUpstream final : public Transport {
 public:
  struct Sent {
    std::string replica;
    std::string target;
    std::string body;
  };

  explicit ScriptedUpstream(Executor& executor) : executor_(executor) {}

  std::unique_ptr<Connection> new_connection(bool /*is_relayed*/) override { return std::make_unique<Scripted>(*this); }

  std::function<Script(const Sent&)> script;
  std::vector<Sent> sent;
  size_t open_connections = 0;

 private:
  class Scripted final : public Connection {
   public:
    explicit Scripted(ScriptedUpstream& upstream) : upstream_(upstream), wakeup_(upstream.executor_.new_wakeup()) {
      ++upstream_.open_connections;
    }
    ~Scripted() override { --upstream_.open_connections; }

    net::Task<std::optional<net::CallProblem>> start(const Outbound& outbound) override {
      script_ = upstream_.script(
          upstream_.sent.emplace_back(outbound.replica.name, std::string(outbound.target), join(outbound.body, "")));
      head_.status = script_.status;
      head_.headers = {{"content-type", script_.is_stream ? "text/event-stream" : "application/json"}};
      return reach_next_point(upstream_.executor_.now() + outbound.snapshot.config.timeouts.reply);
    }
    [[nodiscard]] const net::Head& reply_head() const override { return head_; }
    net::Task<std::optional<net::CallProblem>> read_some(std::string& body, Instant deadline) override {
      if (is_done()) co_return std::nullopt;
      std::optional<net::CallProblem> problem = co_await reach_next_point(deadline);
      if (!problem) body += script_.pieces[point_ - 2];
      co_return problem;
    }
    [[nodiscard]] bool is_done() const override { return point_ > script_.pieces.size(); }
    [[nodiscard]] ProxyReport proxy_report() const override { return script_.proxy; }
    void cancel() override {
      is_cancelled_ = true;
      wakeup_->waker()();
    }

   private:
    net::Task<std::optional<net::CallProblem>> reach_next_point(Instant deadline) {
      using Kind = net::CallProblem::Kind;
      const Script::Fault fault = point_ == script_.fault_at ? script_.fault : Script::Fault::kNone;
      if (!is_cancelled_)
        co_await wakeup_->wait_until(fault == Script::Fault::kStalls ? deadline
                                                                     : upstream_.executor_.now() + kBetweenPoints);
      if (is_cancelled_ || fault == Script::Fault::kBreaks) co_return net::CallProblem{Kind::kBroken};
      if (fault == Script::Fault::kStalls) co_return net::CallProblem{Kind::kTimeout};
      if (fault == Script::Fault::kUnreachable)
        co_return net::CallProblem{point_ == 0 ? Kind::kUnreachable : Kind::kBroken};
      ++point_;
      co_return std::nullopt;
    }

    ScriptedUpstream& upstream_;
    std::unique_ptr<Wakeup> wakeup_;
    Script script_;
    net::Head head_;
    size_t point_ = 0;
    bool is_cancelled_ = false;
  };

  Executor& executor_;
};

class FakeClient final : public net::Downstream {
 public:
  FakeClient(Executor& executor, net::Head head, std::string sent)
      : executor_(executor), head_(std::move(head)), request_body_(std::move(sent)) {}

  [[nodiscard]] const net::Head& head() const override { return head_; }
  net::Task<Result<std::string>> read_body(ByteClaim& claim) override {
    if (!claim.resize(request_body_.size())) co_return net::memory_is_full();
    co_return request_body_;
  }
  void watch(std::function<void()> on_leave) override { on_leave_ = std::move(on_leave); }
  void stop_watching() override { on_leave_ = nullptr; }
  void begin(int given_status, const net::HeaderBlock& given_headers, std::optional<size_t> given_length) override {
    EXPECT_EQ(std::exchange(status, given_status), 0) << "a second reply began";
    headers = given_headers.text();
    length = given_length;
  }
  net::Task<bool> send(std::string_view bytes, bool last) override {
    EXPECT_TRUE(status != 0 && !is_finished) << "bytes came outside a reply";
    const std::unique_ptr<Wakeup> wakeup = executor_.new_wakeup();
    co_await wakeup->wait_until(executor_.now() + 1ms);
    if (has_left) co_return false;
    body += bytes;
    is_finished = last;
    co_return true;
  }

  void leave() {
    has_left = true;
    if (on_leave_) on_leave_();
  }

  int status = 0;
  std::string headers;
  std::optional<size_t> length;
  std::string body;
  bool is_finished = false;
  bool has_left = false;
  std::optional<Decision> decision;  // Once the request has ended.

 private:
  Executor& executor_;
  net::Head head_;
  std::string request_body_;
  std::function<void()> on_leave_;
};

inline std::string chunk_of(std::string_view text) {
  return concat(R"(data: {"choices":[{"delta":{"content":")", text, "\"}}]}\n\n");
}

inline Script whole_reply(std::string_view text, int status = 200) {
  return {status,
          false,
          {concat(R"({"choices":[{"message":{"content":")", text),
           R"("}}],"usage":{"prompt_tokens":7,"completion_tokens":3}})"}};
}

inline Script streamed_reply() {
  return {200, true, {chunk_of("one"), chunk_of("two").substr(0, 20), chunk_of("two").substr(20), "data: [DONE]\n\n"}};
}

class Core : public testing::Test {
 protected:
  Core() {
    upstream.script = [](const ScriptedUpstream::Sent& /*sent*/) { return whole_reply("hello"); };
  }

  void configure(const std::string& yaml) {
    Snapshot snapshot{config::parse(yaml, "test.yaml")};
    std::vector<fleet::Replica> replicas;
    for (const config::Model& model : snapshot.config.models) {
      for (const Url& url : model.all_replicas()) replicas.push_back({ReplicaId{url.address.port}, url, url.text()});
    }
    snapshot.set_catalog({snapshot.config, replicas}, [](ReplicaId /*replica*/) { return true; });
    snapshot.config.classifier.use_encoder = false;
    if (snapshot.config.classifies()) snapshot.models = analysis::Models::load(snapshot.config, {});
    router.publish(std::move(snapshot), executor.now());
  }

  // Each attempt follows the next of these, and the last is repeated.
  void replicas_give(std::vector<Script> scripts) {
    upstream.script = [scripts = std::move(scripts), next = size_t{0}](const ScriptedUpstream::Sent& /*sent*/) mutable {
      return scripts[std::min(next++, scripts.size() - 1)];
    };
  }

  FakeClient& begin(std::string body, std::string path = "/v1/chat/completions",
                    Flow (*choose)(const Request&) = choose_flow) {
    net::Head head{.method = "POST", .target = std::move(path), .headers = {{"authorization", "Bearer key"}}};
    FakeClient& client = clients_.emplace_back(executor, std::move(head), std::move(body));
    net::spawn(serve_client(client, choose));
    return client;
  }

  FakeClient& ask(std::string body, std::string path = "/v1/chat/completions",
                  Flow (*choose)(const Request&) = choose_flow) {
    FakeClient& client = begin(std::move(body), std::move(path), choose);
    executor.run();
    return client;
  }

  size_t load() {
    size_t sum = 0;
    router.dispatcher.with([&](const schedule::Scheduler& scheduler) {
      sum = scheduler.queued();
      for (const auto& [id, replica] : scheduler.replicas()) sum += replica.in_flight();
    });
    return sum;
  }

  void expect_nothing_held() {
    EXPECT_EQ(load(), 0);
    EXPECT_EQ(upstream.open_connections, 0);
    EXPECT_EQ(router.buffered.used(), 0);
    EXPECT_EQ(router.background.taken(), 0);
    for (const config::Tenant& tenant : router.snapshot()->config.tenancy.tenants)
      EXPECT_EQ(router.quotas.own_use(tenant.quota, executor.now()).open, 0);
    for (const FakeClient& client : clients_) EXPECT_TRUE(client.decision) << "a request never ended";
    clients_.clear();
  }

  FakeExecutor executor;
  Router router;
  ScriptedUpstream upstream{executor};

 private:
  net::Task<> serve_client(FakeClient& client, Flow (*choose)(const Request&)) {
    std::unique_ptr<Request> request(new Request(router, executor, {client.head(), random_.next()}));
    const std::shared_ptr<RequestRecorder> recorder = request->recorder;
    co_await serve(*request, client, upstream, choose);
    end_request(std::move(request), upstream);
    client.decision = recorder->decision();
  }

  std::deque<FakeClient> clients_;
  Random random_{1};
};

}  // namespace reckon::request
