#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <system_error>

#include "base/error.h"

namespace reckon::net {
namespace {

TlsContext make_context(const SSL_METHOD* method) {
  TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  // A key with a passphrase must fail, and not wait for someone to type it.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  return context;
}

void check(int result, const std::string& path, const std::string& remedy) {
  if (result == 1) return;
  const unsigned long code = ERR_get_error();
  const char* reason = ERR_reason_error_string(code);
  ERR_clear_error();
  std::string cause = reason != nullptr ? reason : "OpenSSL rejects it";
  if (ERR_SYSTEM_ERROR(code)) cause = std::generic_category().message(ERR_GET_REASON(code));
  fail(Fault::kBadConfig, "cannot use " + path + " for TLS", cause, remedy);
}

int choose_http2(SSL* /*session*/, const uint8_t** chosen, uint8_t* size, const uint8_t* offered, unsigned offered_size,
                 void* /*argument*/) {
  static constexpr uint8_t kHttp2[] = {2, 'h', '2'};
  const int result =
      SSL_select_next_proto(const_cast<uint8_t**>(chosen), size, kHttp2, sizeof kHttp2, offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

void use_certificate(const TlsContext& context, const std::string& certificate_file, const std::string& key_file,
                     const std::string& section) {
  check(SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str()), certificate_file,
        "give " + section + ".certificate a PEM file with the certificate and then its chain");
  const std::string remedy = "give " + section + ".key the certificate's own key, as a PEM file without a passphrase";
  check(SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM), key_file, remedy);
  check(SSL_CTX_check_private_key(context.get()), key_file, remedy);
}

TlsContext make_server_tls(const std::string& certificate_file, const std::string& key_file, bool for_http2) {
  TlsContext context = make_context(TLS_server_method());
  if (for_http2) SSL_CTX_set_alpn_select_cb(context.get(), choose_http2, nullptr);
  use_certificate(context, certificate_file, key_file, "tls");
  return context;
}

TlsContext make_client_tls(const std::string& authority_file) {
  TlsContext context = make_context(TLS_client_method());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  if (authority_file.empty()) {
    SSL_CTX_set_default_verify_paths(context.get());
  } else {
    check(SSL_CTX_load_verify_file(context.get(), authority_file.c_str()), authority_file,
          "name a PEM file of the authorities' certificates");
  }
  return context;
}

}  // namespace reckon::net
