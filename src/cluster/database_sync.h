// Writes this router's usage to the database, and reads the keys, tenants and spending of all routers from it, on a
// thread of its own. No request waits for it.
#pragma once

#include <condition_variable>
#include <thread>

#include "store/database.h"
#include "tenants/directory.h"
#include "usage/ledger.h"

namespace reckon::cluster {

class DatabaseSync {
 public:
  using Work = std::function<void(store::Database&)>;

  DatabaseSync(tenants::Directory& directory, usage::Ledger& ledger) : directory_(directory), ledger_(ledger) {}
  DatabaseSync(const DatabaseSync&) = delete;
  DatabaseSync& operator=(const DatabaseSync&) = delete;
  ~DatabaseSync();  // Tries once more to write what waits.

  // These three wait for the database, and throw a Failure.

  // Opens the database if the configuration needs one, or the default file is there. A server may be down.
  void use(const config::Database& settings);
  // For an operator. This opens the default file if need be, and this router has the result when it returns.
  void change(const Work& work);
  // What this router has used so far is written first.
  void read(const Work& work);

  // Nothing if there is no database.
  [[nodiscard]] std::optional<bool> is_up() const { return ledger_.is_on ? std::optional<bool>(is_up_) : std::nullopt; }

 private:
  void start();
  void run(const std::stop_token& stop);
  void sync();
  void try_to_sync();
  void run_for_operator(const Work& work);

  tenants::Directory& directory_;
  usage::Ledger& ledger_;

  std::mutex operator_mutex_;  // It is taken before the other.
  std::unique_ptr<store::Database> operators_connection_;

  std::mutex mutex_;
  std::string location_;  // It changes only under both mutexes.
  std::unique_ptr<store::Database> connection_;
  std::string writer_;
  usage::Batch batch_;  // It is kept until it is known to be written.
  int64_t batch_number_ = 0;
  int64_t revision_ = 0;
  int64_t today_ = 0;
  std::atomic<bool> is_up_ = true;
  std::jthread thread_;
};

}  // namespace reckon::cluster
