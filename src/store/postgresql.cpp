#include <libpq-fe.h>
#include <poll.h>

#include "base/error.h"
#include "store/database.h"

namespace reckon::store {
namespace {

[[noreturn]] void fail_to_use_server(std::string_view cause) {
  fail(Fault::kNoCapacity, "cannot use PostgreSQL", std::string(trim(cause.substr(0, cause.find('\n')))),
       "check that it is running, and the URL in `database`");
}

class Postgresql final : public Database {
 public:
  explicit Postgresql(const std::string& url) {
    // libpq's complaint about a URL would repeat it, with its password.
    PQconninfoOption* parsed = PQconninfoParse(url.c_str(), nullptr);
    PQconninfoFree(parsed);
    if (parsed == nullptr)
      fail(Fault::kBadConfig, "`database` is not a URL that PostgreSQL takes", "",
           "write postgresql://USER:PASSWORD@HOST/NAME, with %XX for special characters");
    // The URL comes last, so that its own settings count.
    const char* const names[] = {"connect_timeout", "tcp_user_timeout", "application_name",
                                 "client_encoding", "dbname",           nullptr};
    const char* const values[] = {"3", "10000", "reckon", "UTF8", url.c_str(), nullptr};
    connection_.reset(PQconnectdbParams(names, values, /*expand_dbname=*/1));
    if (PQstatus(connection_.get()) != CONNECTION_OK) fail_to_use_server(PQerrorMessage(connection_.get()));
    PQsetNoticeProcessor(connection_.get(), [](void* /*context*/, const char* /*notice*/) {}, nullptr);
  }

  size_t run(const std::string& sql, const Parameters& parameters, const Visitor& visit) override {
    send(sql, parameters);
    const Reply reply = receive();
    while (receive()) {
    }
    if (PQresultStatus(reply.get()) != PGRES_TUPLES_OK && PQresultStatus(reply.get()) != PGRES_COMMAND_OK)
      fail_to_use_server(PQresultErrorMessage(reply.get()));
    Row row{std::vector<std::string_view>(static_cast<size_t>(PQnfields(reply.get())))};
    for (int index = 0; index < PQntuples(reply.get()); ++index) {
      for (int column = 0; std::string_view & cell : row.cells) cell = PQgetvalue(reply.get(), index, column++);
      visit(row);
    }
    return static_cast<size_t>(PQntuples(reply.get()));
  }

 private:
  using Reply = std::unique_ptr<PGresult, void (*)(PGresult*)>;

  // The timeout frees the lock of a router that has gone without closing its connection.
  void begin_exclusive() override {
    Database::run("BEGIN ISOLATION LEVEL READ COMMITTED");
    Database::run("SET LOCAL idle_in_transaction_session_timeout = '3s'");
    Database::run("SELECT pg_advisory_xact_lock(x'7265636b6f6e'::bigint)");  // "reckon" in ASCII.
  }

  void send(const std::string& sql, const Parameters& parameters) {
    std::vector<std::string> texts;
    for (const auto& parameter : parameters)
      texts.push_back(std::visit([](const auto& one) { return concat(one); }, parameter));
    std::vector<const char*> values(texts.size());
    std::ranges::transform(texts, values.begin(), &std::string::c_str);
    const auto count = static_cast<int>(values.size());
    if (PQsendQueryParams(connection_.get(), sql.c_str(), count, nullptr, values.data(), nullptr, nullptr, 0) == 0)
      fail_to_use_server(PQerrorMessage(connection_.get()));
  }

  // libpq's own wait has no limit. Null once the statement has no more to say.
  Reply receive() {
    constexpr int kSilenceMilliseconds = 15'000;
    while (PQisBusy(connection_.get()) != 0) {
      pollfd socket{PQsocket(connection_.get()), POLLIN, 0};
      if (poll(&socket, 1, kSilenceMilliseconds) == 0)
        fail_to_use_server(concat("it has not answered in ", kSilenceMilliseconds / 1000, " s"));
      if (PQconsumeInput(connection_.get()) == 0) fail_to_use_server(PQerrorMessage(connection_.get()));
    }
    return {PQgetResult(connection_.get()), PQclear};
  }

  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_{nullptr, PQfinish};
};

}  // namespace

std::unique_ptr<Database> connect_to_postgresql(const std::string& url) { return std::make_unique<Postgresql>(url); }

}  // namespace reckon::store
