#include "store/valkey.h"

#include <hiredis/hiredis.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <system_error>

#include "base/network.h"
#include "base/text.h"

namespace reckon::store {
namespace {

constexpr timeval kPatience{1, 0};

[[noreturn]] void give_up(const std::string& cause) {
  fail(Fault::kUpstream, "cannot use Valkey", cause, "check that it runs, and the settings under `valkey`");
}

// hiredis refuses replies that are nested over seven deep.
Valkey::Reply convert(const redisReply& reply) {
  Valkey::Reply converted{reply.str != nullptr ? std::string(reply.str, reply.len) : ""};
  if (reply.type == REDIS_REPLY_ERROR) give_up("it answers " + quote(converted.text));
  for (size_t i = 0; i < reply.elements; ++i) converted.items.push_back(convert(*reply.element[i]));
  return converted;
}

// Runs one of OpenSSL's steps, again if a signal interrupts it, and gives its positive result.
template <class Step>
size_t transfer(BIO* stream, Step step) {
  for (;;) {
    ERR_clear_error();
    errno = 0;
    if (const long result = step(); result > 0) return static_cast<size_t>(result);
    const int code = errno;
    if (BIO_should_retry(stream) && code == EINTR) continue;
    if (BIO_should_retry(stream)) give_up("it does not answer");
    SSL* session = nullptr;
    BIO_get_ssl(stream, &session);
    if (session != nullptr && SSL_get_verify_result(session) != X509_V_OK)
      give_up(
          concat("its certificate is not trusted: ", X509_verify_cert_error_string(SSL_get_verify_result(session))));
    if (const char* reason = ERR_reason_error_string(ERR_get_error())) give_up(concat("TLS fails: ", reason));
    give_up(code != 0 ? std::generic_category().message(code) : "it has closed the connection");
  }
}

}  // namespace

Valkey::Valkey(const HostPort& address, ssl_ctx_st* tls, const std::string& username, const std::string& password)
    : context_(redisConnectWithTimeout(address.host.c_str(), address.port, kPatience), redisFree),
      stream_(nullptr, BIO_free_all) {
  if (!context_ || context_->err != 0) give_up(context_ ? context_->errstr : "there is no memory");
  redisSetTimeout(context_.get(), kPatience);
  stream_.reset(BIO_new_socket(context_->fd, BIO_NOCLOSE));
  if (!stream_) give_up("there is no memory");
  if (tls != nullptr) start_tls(tls, address.host);
  if (!password.empty()) run({username.empty() ? Command{"AUTH", password} : Command{"AUTH", username, password}});
}

void Valkey::start_tls(ssl_ctx_st* tls, const std::string& host) {
  BIO* filter = BIO_new_ssl(tls, /*client=*/1);
  if (filter == nullptr) give_up("there is no memory");
  stream_.reset(BIO_push(filter, stream_.release()));
  SSL* session = nullptr;
  BIO_get_ssl(filter, &session);
  if (SSL_set1_host(session, host.c_str()) != 1) give_up("no certificate can name " + quote(host));
  if (!Network::parse(host)) SSL_set_tlsext_host_name(session, host.c_str());
  transfer(filter, [&] { return BIO_do_handshake(filter); });
}

void Valkey::send(const std::string& bytes) {
  constexpr size_t kLargestWrite = 1 << 20;
  for (std::string_view rest = bytes; !rest.empty();) {
    const auto size = static_cast<int>(std::min(rest.size(), kLargestWrite));
    rest.remove_prefix(transfer(stream_.get(), [&] { return BIO_write(stream_.get(), rest.data(), size); }));
  }
}

Valkey::Reply Valkey::receive() {
  redisReader* reader = context_->reader;
  for (;;) {
    void* reply = nullptr;
    if (redisReaderGetReply(reader, &reply) != REDIS_OK) give_up(reader->errstr);
    const std::unique_ptr<void, void (*)(void*)> owner(reply, freeReplyObject);
    if (reply != nullptr) return convert(*static_cast<redisReply*>(reply));
    char buffer[16'384];
    const size_t size = transfer(stream_.get(), [&] { return BIO_read(stream_.get(), buffer, sizeof buffer); });
    redisReaderFeed(reader, buffer, size);
  }
}

std::vector<Valkey::Reply> Valkey::run(const std::vector<Command>& commands) {
  std::string bytes;
  for (const Command& command : commands) {
    std::vector<const char*> words;
    std::vector<size_t> sizes;
    for (const std::string& word : command) {
      words.push_back(word.data());
      sizes.push_back(word.size());
    }
    char* formatted = nullptr;
    const int size = redisFormatCommandArgv(&formatted, static_cast<int>(words.size()), words.data(), sizes.data());
    if (size < 0) give_up("there is no memory");
    const std::unique_ptr<char, void (*)(char*)> owner(formatted, redisFreeCommand);
    bytes.append(formatted, static_cast<size_t>(size));
  }
  send(bytes);
  std::vector<Reply> replies;
  while (replies.size() < commands.size()) replies.push_back(receive());
  return replies;
}

}  // namespace reckon::store
