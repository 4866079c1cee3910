// SentencePiece's character map: a double-array trie from byte sequences to their replacements.
#include <openssl/evp.h>

#include <array>
#include <cstring>
#include <optional>

#include "encoder/tokenizer/text.h"
#include "encoder/tokenizer/unicode.h"

namespace reckon::encoder {
namespace {

// Longer clusters are looked up a character at a time.
constexpr size_t kLongestMappedCluster = 5;

std::string from_base64(const std::string& text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  bytes.resize(static_cast<size_t>(std::max(size, 0)));
  return bytes;
}

class CharacterMap {
 public:
  explicit CharacterMap(const std::string& blob) {
    uint32_t trie_bytes = 0;
    if (blob.size() >= 4) std::memcpy(&trie_bytes, blob.data(), 4);
    if (trie_bytes < 4 || trie_bytes > blob.size() - 4) reject_tokenizer("its precompiled_charsmap is damaged");
    units_.resize(trie_bytes / 4);
    std::memcpy(units_.data(), blob.data() + 4, units_.size() * 4);
    replacements_ = blob.substr(4 + trie_bytes);
    for (char c = ' '; c <= '~'; ++c) keeps_plain_ = keeps_plain_ && !find({&c, 1});
  }

  void operator()(const Text& in, Text& out) const {
    if (!keeps_plain_) return map(in, in.whole(), out);
    in.for_each_run([&](Span plain) { out.copy(in, plain); }, [&](Span other) { map(in, other, out); });
  }

 private:
  // The replacement for the shortest prefix that has one.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const {
    const auto offset = [](uint32_t unit) { return (unit >> 10) << ((unit & 0x200) >> 6); };
    size_t at = offset(units_[0]);
    for (const char byte : key) {
      at ^= static_cast<uint8_t>(byte);
      if (byte == '\0' || at >= units_.size() || (units_[at] & 0x800000FF) != static_cast<uint8_t>(byte)) break;
      const bool is_leaf = (units_[at] & 0x100) != 0;
      at ^= offset(units_[at]);
      if (is_leaf && at < units_.size())
        return &replacements_[std::min<size_t>(units_[at] & 0x7FFFFFFF, replacements_.size())];
    }
    return std::nullopt;
  }

  bool try_replace(const Text& in, Span part, Text& out) const {
    const auto replacement = find(in.view(part));
    if (replacement) out.push(*replacement, in.origin(part));
    return replacement.has_value();
  }

  void map(const Text& in, Span part, Text& out) const {
    unicode::for_each_cluster(in, part, [&](Span cluster) {
      if (cluster.size() <= kLongestMappedCluster && try_replace(in, cluster, out)) return;
      in.for_each(cluster, [&](char32_t /*c*/, Span at) {
        if (!try_replace(in, at, out)) out.copy(in, at);
      });
    });
  }

  std::vector<uint32_t> units_;
  std::string replacements_;  // Each ends with a NUL.
  bool keeps_plain_ = true;
};

}  // namespace

Normalizer make_precompiled(json::Value description) {
  return CharacterMap(from_base64(description["precompiled_charsmap"].string()));
}

}  // namespace reckon::encoder
