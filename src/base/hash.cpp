#include "base/hash.h"

#include <openssl/evp.h>
#include <xxhash.h>
#ifdef RECKON_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>  // The same hashes, with the widest vectors that the processor has.
#endif

#include <memory>
#include <random>

#include "base/file.h"
#include "base/text.h"

namespace reckon {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

std::string digest_file(const EVP_MD* algorithm, std::string_view prefix, const File& file) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestInit_ex(context.get(), algorithm, nullptr);
  EVP_DigestUpdate(context.get(), prefix.data(), prefix.size());
  std::string block(size_t{1} << 18, '\0');
  while (const size_t got = file.read_some(block)) EVP_DigestUpdate(context.get(), block.data(), got);
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned length = 0;
  EVP_DigestFinal_ex(context.get(), digest, &length);
  std::string text;
  for (unsigned i = 0; i < length; ++i) append(text, kHexDigits[digest[i] >> 4], kHexDigits[digest[i] & 15]);
  return text;
}

}  // namespace

uint64_t hash64(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t hash64(std::span<const std::string_view> pieces) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset(state.get());
  for (const std::string_view piece : pieces) XXH3_64bits_update(state.get(), piece.data(), piece.size());
  return XXH3_64bits_digest(state.get());
}

std::string hex(uint64_t value) {
  std::string text(16, '0');
  for (size_t i = text.size(); i-- > 0; value >>= 4) text[i] = kHexDigits[value & 15];
  return text;
}

std::string sha256_of_file(const std::string& path) { return digest_file(EVP_sha256(), "", File::open(path)); }

std::string git_blob_id_of_file(const std::string& path) {
  const File file = File::open(path);
  return digest_file(EVP_sha1(), concat("blob ", file.size(), '\0'), file);
}

Random Random::from_entropy() {
  std::random_device device;
  return Random(uint64_t{device()} << 32 | device());
}

}  // namespace reckon
