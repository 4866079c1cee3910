// The requests that are being answered for the cache, so that equal ones can wait for that answer. Each belongs to an
// open request, so limits.connections bounds them. Safe to use from many threads.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

namespace reckon::cache {

class InFlight {
 public:
  // Its owner either leads, or waits for the one that does. It gives up its part when it is destroyed.
  class Ticket {
   public:
    // Unless it leads, `on_end` is called on any thread when the leader ends, with whether its client had left.
    Ticket(InFlight& all, std::string id, std::function<void(bool was_abandoned)> on_end);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    [[nodiscard]] bool leads() const { return leads_; }
    void note_reply() { was_abandoned_ = false; }  // A replica's reply has ended, whether or not it could be stored.

   private:
    InFlight& all_;
    std::string id_;
    bool leads_;
    bool was_abandoned_ = true;
  };

 private:
  using Waiters = std::map<const Ticket*, std::function<void(bool)>>;

  std::mutex mutex_;
  std::unordered_map<std::string, Waiters> by_id_;
};

}  // namespace reckon::cache
