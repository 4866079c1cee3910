#include "fleet/kv_feed.h"

#include <zmq.h>

#include <utility>

#include "base/limits.h"

namespace reckon::fleet {
namespace {

using Socket = std::unique_ptr<void, int (*)(void*)>;

constexpr Duration kReviewInterval = 50ms;
constexpr Duration kLongestReplaySilence = 2s;
// After a loss of events, the estimate stands in for this long.
constexpr Duration kDistrust = 30s;
constexpr int64_t kLargestMessage = 64 * kMiB;
constexpr size_t kMostHeldBytes = 64 * kMiB;
constexpr size_t kMostMessagesPerTurn = 256;

Socket connect(void* context, int type, const std::string& endpoint) {
  Socket socket(zmq_socket(context, type), zmq_close);
  const int no = 0;
  const int yes = 1;
  zmq_setsockopt(socket.get(), ZMQ_LINGER, &no, sizeof no);
  zmq_setsockopt(socket.get(), ZMQ_IPV6, endpoint.find('[') != std::string::npos ? &yes : &no, sizeof yes);
  zmq_setsockopt(socket.get(), ZMQ_MAXMSGSIZE, &kLargestMessage, sizeof kLargestMessage);
  if (type == ZMQ_SUB) zmq_setsockopt(socket.get(), ZMQ_SUBSCRIBE, "", 0);
  if (socket && zmq_connect(socket.get(), endpoint.c_str()) != 0) socket.reset();
  return socket;
}

struct Message {
  std::optional<uint64_t> sequence;
  std::string payload;
};

// Releases differ in the frames that come first, but the last two are always these.
std::optional<Message> receive(void* socket) {
  std::string frames[2];
  for (bool more = true; more;) {
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    const bool came = zmq_msg_recv(&frame, socket, ZMQ_DONTWAIT) >= 0;
    more = came && zmq_msg_more(&frame) != 0;
    frames[0] =
        std::exchange(frames[1], std::string(static_cast<const char*>(zmq_msg_data(&frame)), zmq_msg_size(&frame)));
    zmq_msg_close(&frame);
    if (!came) return std::nullopt;
  }
  Message message{{}, std::move(frames[1])};
  if (frames[0].size() != sizeof(uint64_t)) return message;
  message.sequence = 0;
  for (const char byte : frames[0]) *message.sequence = *message.sequence << 8 | static_cast<uint8_t>(byte);
  return message;
}

}  // namespace

struct KvFeed::Subscription {
  RankId rank;
  Source source;
  std::mutex mutex{};  // For the mirror, and to change `next`. The rest is the feed's thread's alone.
  KvMirror mirror{};
  Socket live{nullptr, zmq_close};
  Socket replay{nullptr, zmq_close};
  bool has_started = false;
  uint64_t next = 0;
  uint64_t heard_before = 0;  // Where an earlier subscription to this source stood.
  std::optional<uint64_t> last_live{};
  std::vector<Message> held{};  // Live ones, during a replay.
  size_t held_bytes = 0;
  Instant replay_deadline{};
  Instant distrusted_until{};
  bool is_trusted = false;
};

KvFeed::KvFeed(Events events) : events_(std::move(events)) {}

KvFeed::~KvFeed() = default;

void KvFeed::subscribe(RankId rank, std::optional<Source> source, bool afresh) {
  const std::lock_guard lock(mutex_);
  const auto known = subscriptions_.find(rank);
  if (known != subscriptions_.end() && known->second->source == source && !afresh) return;
  uint64_t heard = 0;
  if (known != subscriptions_.end() && known->second->source == source) {
    const std::lock_guard own(known->second->mutex);
    heard = known->second->next;
  }
  if (subscriptions_.erase(rank) > 0) events_.trusted(rank, false);
  if (!source) return;
  Subscription& fresh = *(subscriptions_[rank] = std::make_shared<Subscription>(rank, std::move(*source)));
  fresh.heard_before = heard;
  if (heard > 0) fresh.last_live = heard - 1;
  if (context_) return;
  context_.reset(zmq_ctx_new(), zmq_ctx_term);
  zmq_ctx_set(context_.get(), ZMQ_MAX_SOCKETS, 16'384);
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void KvFeed::watch(RankId rank, uint32_t entry, std::string_view adapter, std::string_view salt,
                   std::span<const uint32_t> tokens) {
  const std::lock_guard lock(mutex_);
  const auto known = subscriptions_.find(rank);
  if (known == subscriptions_.end()) return;
  const std::lock_guard own(known->second->mutex);
  known->second->mirror.watch(entry, adapter, salt, tokens);
}

void KvFeed::run(const std::stop_token& stop) {
  for (Instant next_review; !stop.stop_requested();) {
    std::vector<std::shared_ptr<Subscription>> all;
    {
      const std::lock_guard lock(mutex_);
      for (const auto& entry : subscriptions_) all.push_back(entry.second);
    }
    std::vector<zmq_pollitem_t> items;
    for (const auto& one : all) {
      if (!std::exchange(one->has_started, true)) {
        one->live = connect(context_.get(), ZMQ_SUB, one->source.events);
        start_replay(*one);
      }
      for (const Socket* socket : {&one->live, &one->replay}) {
        if (*socket) items.push_back({socket->get(), 0, ZMQ_POLLIN, 0});
      }
    }
    zmq_poll(items.data(), static_cast<int>(items.size()), kReviewInterval / 1ms);
    const bool is_due = Clock::now() >= next_review;
    if (is_due) next_review = Clock::now() + kReviewInterval;
    for (const auto& one : all) {
      read_replay(*one);
      read_live(*one);
      if (is_due) review(*one);
    }
  }
}

void KvFeed::take(Subscription& subscription, uint64_t sequence, std::string_view payload) {
  if (sequence < subscription.next) return;
  const auto distrust = [&](std::string_view why) {
    events_.counted(why);
    subscription.distrusted_until = Clock::now() + kDistrust;
  };
  const std::lock_guard lock(subscription.mutex);
  const auto batch = parse_kv_batch(payload);
  // What was missed may have removed blocks, so what is known cannot be kept.
  if (sequence > subscription.next || !batch) {
    distrust(batch ? "lost" : "malformed");
    subscription.mirror.clear();
  }
  subscription.next = sequence + 1;
  for (const KvEvent& event : batch.value_or(std::vector<KvEvent>())) {
    if (!subscription.mirror.follows(event)) continue;
    // A replay after a reconnection repeats clearings that the index has long been through.
    if (event.kind == KvEvent::Kind::kCleared && sequence >= subscription.heard_before)
      events_.cleared(subscription.rank);
    subscription.mirror.apply(event) ? events_.counted("applied") : distrust("unplaced");
  }
}

void KvFeed::start_replay(Subscription& subscription) {
  if (subscription.source.replay.empty()) return;
  subscription.replay = connect(context_.get(), ZMQ_DEALER, subscription.source.replay);
  char from[sizeof(uint64_t)];
  for (size_t i = 0; i < sizeof from; ++i) from[i] = static_cast<char>(subscription.next >> (56 - 8 * i));
  zmq_send(subscription.replay.get(), "", 0, ZMQ_SNDMORE | ZMQ_DONTWAIT);
  zmq_send(subscription.replay.get(), from, sizeof from, ZMQ_DONTWAIT);
  subscription.replay_deadline = Clock::now() + kLongestReplaySilence;
}

void KvFeed::end_replay(Subscription& subscription) {
  subscription.replay.reset();
  subscription.held_bytes = 0;
  for (const Message& message : std::exchange(subscription.held, {}))
    take(subscription, *message.sequence, message.payload);
}

void KvFeed::read_replay(Subscription& subscription) {
  for (size_t count = 0; subscription.replay && count < kMostMessagesPerTurn; ++count) {
    const std::optional<Message> message = receive(subscription.replay.get());
    if (!message && Clock::now() < subscription.replay_deadline && subscription.held_bytes < kMostHeldBytes) return;
    if (!message || message->sequence.value_or(UINT64_MAX) == UINT64_MAX) return end_replay(subscription);
    events_.counted("replayed");
    take(subscription, *message->sequence, message->payload);
    subscription.replay_deadline = Clock::now() + kLongestReplaySilence;
  }
}

void KvFeed::read_live(Subscription& subscription) {
  for (size_t count = 0; subscription.live && count < kMostMessagesPerTurn; ++count) {
    std::optional<Message> message = receive(subscription.live.get());
    if (!message) return;
    if (!message->sequence) {
      events_.counted("malformed");
      continue;
    }
    if (std::exchange(subscription.last_live, message->sequence) >= message->sequence) {  // The engine has restarted.
      const std::lock_guard lock(subscription.mutex);
      subscription.mirror.clear();
      subscription.held.clear();
      subscription.replay.reset();
      subscription.next = subscription.heard_before = 0;
      events_.counted("restarted");
      events_.cleared(subscription.rank);
    }
    if (*message->sequence > subscription.next && !subscription.replay) start_replay(subscription);
    if (!subscription.replay) {
      take(subscription, *message->sequence, message->payload);
    } else {
      subscription.held_bytes += message->payload.size();
      if (subscription.held_bytes < kMostHeldBytes) subscription.held.push_back(std::move(*message));
    }
  }
}

void KvFeed::review(Subscription& subscription) {
  const std::lock_guard lock(subscription.mutex);
  for (const KvMirror::Loss loss : subscription.mirror.take_losses()) events_.lost(subscription.rank, loss);
  const bool is_trusted = subscription.mirror.has_matched() && Clock::now() >= subscription.distrusted_until;
  if (std::exchange(subscription.is_trusted, is_trusted) != is_trusted) events_.trusted(subscription.rank, is_trusted);
}

}  // namespace reckon::fleet
