#pragma once

#include <memory>
#include <string>

struct ssl_ctx_st;

namespace reckon::net {

// OpenSSL's settings for one side of TLS 1.2 or later. These functions throw a Failure.
using TlsContext = std::shared_ptr<ssl_ctx_st>;

TlsContext make_server_tls(const std::string& certificate_file, const std::string& key_file, bool for_http2 = false);

// `section` is where the configuration names the files, for the remedy.
void use_certificate(const TlsContext& context, const std::string& certificate_file, const std::string& key_file,
                     const std::string& section);

// Trusts the authorities in `authority_file`, or the system's if that is empty.
TlsContext make_client_tls(const std::string& authority_file);

}  // namespace reckon::net
