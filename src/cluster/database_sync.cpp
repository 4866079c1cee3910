#include "cluster/database_sync.h"

#include <filesystem>

#include "base/crypto.h"
#include "base/error.h"
#include "base/log.h"
#include "tenants/tables.h"
#include "usage/tables.h"

namespace reckon::cluster {
namespace {

constexpr Duration kBetweenSyncs = 250ms;

}  // namespace

DatabaseSync::~DatabaseSync() {
  if (!thread_.joinable()) return;
  thread_ = {};
  for (int tries = 0; tries < 2 && ledger_.waiting_requests() > 0 && (tries == 0 || is_up_); ++tries) try_to_sync();
  if (const size_t lost = ledger_.waiting_requests())
    log::warn(concat("the usage of ", lost, " requests was not written"));
}

void DatabaseSync::use(const config::Database& settings) {
  const std::scoped_lock lock(operator_mutex_, mutex_);
  if (ledger_.is_on) {
    if (settings.location != location_) log::warn("database changes only with a restart");
    return;
  }
  location_ = settings.location;
  if (std::error_code ignored; settings.is_needed || std::filesystem::exists(location_, ignored)) start();
}

// A server that is down will come back, while a file that cannot be used needs the operator.
void DatabaseSync::start() {
  writer_ = random_hex(16);
  try {
    sync();
  } catch (const Failure& failure) {
    if (!store::Database::is_server(location_) || failure.error().fault == Fault::kBadConfig) throw;
    is_up_ = false;
    directory_.begin_loading();
    log::warn(concat(failure.what(), " Until it answers, only the keys in the configuration file work."));
  }
  ledger_.is_on = true;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void DatabaseSync::run(const std::stop_token& stop) {
  std::condition_variable_any timer;
  std::unique_lock lock(mutex_);
  while (!timer.wait_for(lock, stop, kBetweenSyncs, [&] { return stop.stop_requested(); })) try_to_sync();
}

void DatabaseSync::try_to_sync() {
  try {
    sync();
    if (!is_up_.exchange(true)) log::info("the database answers again");
  } catch (const std::exception& failure) {
    if (is_up_.exchange(false)) log::warn(concat(failure.what(), " Known keys keep working, and usage waits."));
  }
}

// A failure leaves no connection, which also rolls back what it had begun.
void DatabaseSync::sync() {
  std::unique_ptr<store::Database> database = connection_ ? std::move(connection_) : store::Database::open(location_);
  const int64_t today = day_of();
  const bool is_new_day = today != today_;
  if (is_new_day) usage::delete_old_spending(*database, today);
  if (batch_.empty()) {
    batch_ = ledger_.take_batch();
    ++batch_number_;
  }
  if (!batch_.empty()) usage::write_batch(*database, writer_, batch_number_, batch_);

  const int64_t latest = database->revision();
  if (latest != revision_) {
    const int64_t known = latest > revision_ ? revision_ : 0;  // It may have been restored from a backup.
    directory_.apply(tenants::read_changes(*database, known));
    ledger_.confirm(batch_, usage::read_spending(*database, is_new_day ? 0 : known, today));
    batch_.clear();
    revision_ = latest;
  }
  if (is_new_day) ledger_.forget_periods_before(today);
  today_ = today;
  connection_ = std::move(database);
}

// A connection that has been idle may have been closed, and the work must not be the one to find that out.
void DatabaseSync::run_for_operator(const Work& work) {
  std::unique_ptr<store::Database> database = std::move(operators_connection_);
  try {
    if (database) database->revision();
  } catch (const Failure&) {
    database.reset();
  }
  if (!database) database = store::Database::open(location_);
  work(*database);
  operators_connection_ = std::move(database);
}

void DatabaseSync::change(const Work& work) {
  const std::lock_guard operator_lock(operator_mutex_);
  run_for_operator(work);
  const std::lock_guard lock(mutex_);
  ledger_.is_on ? try_to_sync() : start();
}

void DatabaseSync::read(const Work& work) {
  if (!ledger_.is_on)
    fail(Fault::kBadInput, "no usage is kept", "there is no database",
         "add `database: reckon.db` to the configuration");
  const std::lock_guard operator_lock(operator_mutex_);
  {
    const std::lock_guard lock(mutex_);
    try_to_sync();
  }
  run_for_operator(work);
}

}  // namespace reckon::cluster
