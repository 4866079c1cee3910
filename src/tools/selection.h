// Which of a request's tools are sent. Templates put tools at the head of the prompt, so a conversation whose list
// changes loses all of its prefix cache. A conversation therefore keeps its list, and a list that conversations share
// is sent whole, since the replicas then read it only once.
#pragma once

#include <algorithm>

#include "config/cache.h"
#include "decision/decision.h"
#include "tools/ranker.h"

namespace reckon::tools {

// What is known of one client's list, under one cache salt.
struct ListHistory {
  std::mutex mutex;
  Instant last_seen = Instant::min();
  Instant last_sent_whole = Instant::min();
  size_t conversations = 0;  // Recent ones, and those of them in which the person asked again.
  size_t continued = 0;
};

struct ConversationList {
  std::vector<bool> is_kept;
  uint64_t question;  // The first.
  bool has_continued;
  Instant last_used;
};

// Safe to use from many threads.
struct Memory {
  void forget(TenantId tenant) {
    rankers.forget(tenant);
    lists.forget(tenant);
    conversations.forget(tenant);
  }

  TenantLru<std::shared_ptr<Ranker>> rankers{128 * kMiB};
  TenantLru<std::shared_ptr<ListHistory>> lists{16'384};
  TenantLru<ConversationList> conversations{65'536};
};

struct Turn {
  SaltedTenant owner;
  uint64_t conversation;
  uint64_t question;  // The same throughout a tool loop.
  bool is_in_tool_loop;
  bool fits_whole;  // In the model's context.
  bool is_dry_run;
  size_t prompt_tokens;  // With the whole list.
  Instant now;
};

class Selection {
 public:
  Selection(Memory& memory, const config::Tools& settings, const api::RequestBody& body, const Turn& turn);

  [[nodiscard]] const ToolList& list() const { return list_; }
  [[nodiscard]] std::string json() const { return list_.json(is_kept_); }
  [[nodiscard]] bool is_trimmed() const { return std::ranges::count(is_kept_, false) > 0; }
  // `embedder` names the model whose embeddings it is to hold. This is slow for a list that is new.
  [[nodiscard]] std::shared_ptr<Ranker> ranker(std::string_view embedder) const;

  // choose() and widen() need a ranking only if the question before each says so. An empty one then keeps all tools.
  [[nodiscard]] bool needs_ranking() const { return is_kept_.empty(); }
  void choose(std::span<const size_t> ranking, ToolsRecord& record);
  // The model has searched for a tool.
  [[nodiscard]] bool needs_ranking_to_widen(const ToolsRecord& record) const;
  void widen(std::span<const size_t> ranking, Instant now, ToolsRecord& record);

 private:
  void add_best(std::span<const size_t> ranking, size_t count);
  void remember(Instant now, ToolsRecord& record);

  Memory& memory_;
  config::Tools settings_;
  ToolList list_;
  Turn turn_;
  TenantLru<ConversationList>::Key key_;
  std::shared_ptr<ListHistory> history_;
  std::optional<ConversationList> earlier_;
  bool was_seen_ = false;  // The replicas would have the whole list cached, had it been sent.
  bool is_cached_whole_ = false;
  std::vector<bool> is_kept_;
  std::string_view why_ = "ranked";
};

}  // namespace reckon::tools
