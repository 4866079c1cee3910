// One request's use of the response cache: its key, what was found for it, and the storing of its own reply.
#pragma once

#include "cache/similar.h"
#include "request/call_spec.h"
#include "request/request.h"

namespace reckon::request {

class CacheLookup {
 public:
  CacheLookup(Request& request, const CallSpec& spec);

  // Looks for an equal request, waits for one that is under way, and then looks for a rewording.
  net::Task<> run();

  [[nodiscard]] const cache::EntryPtr& entry() const { return match_.entry; }
  [[nodiscard]] const cache::Match& match() const { return match_; }
  [[nodiscard]] bool is_served() const { return is_hit_ && !request_.decision.shadow; }
  [[nodiscard]] bool is_checked() const { return is_checked_; }  // Its entry is to be compared with a fresh answer.

  [[nodiscard]] bool may_store() const { return may_store_; }
  // The model's reply has ended. `whole` is its stored form, or empty if it is not to be stored.
  void finish(std::string whole);

 private:
  void read_cache_control();
  [[nodiscard]] std::string context() const;
  bool find_equal();
  net::Task<> wait_for_equal();
  net::Task<> find_rewording();
  void note_hit(std::string_view result);

  Request& request_;
  const config::Cache& settings_;
  const fleet::Model& model_;
  bool may_read_ = true;
  bool may_store_ = true;
  Duration most_age_;
  cache::Key key_;
  std::optional<cache::InFlight::Ticket> ticket_;
  cache::Match match_;
  bool is_hit_ = false;
  bool is_checked_ = false;
};

}  // namespace reckon::request
