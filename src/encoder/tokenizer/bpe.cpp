// Byte-level byte-pair encoding.
#include <algorithm>
#include <array>
#include <bit>

#include "base/hash.h"
#include "base/text.h"
#include "encoder/tokenizer/vocabulary.h"
#include "encoder/tokenizer/whole_words.h"

namespace reckon::encoder {
namespace {

// In the file, printable bytes stand for themselves, and the others for the characters from U+0100 on.
std::optional<std::string> to_bytes(std::string_view token) {
  static const auto table = [] {
    std::array<int16_t, 256 + 68> bytes{};
    size_t next = 256;
    for (int16_t byte = 0; byte < 256; ++byte) {
      const bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      bytes[static_cast<size_t>(byte)] = printable ? byte : int16_t{-1};
      if (!printable) bytes[next++] = byte;
    }
    return bytes;
  }();
  std::string bytes;
  for (size_t at = 0; at < token.size();) {
    const char32_t c = utf8::next(token, at);
    if (c >= table.size() || table[c] < 0) return std::nullopt;
    bytes += static_cast<char>(table[c]);
  }
  return bytes;
}

class Bpe {
 public:
  explicit Bpe(json::Value description) : ignores_merges_(description["ignore_merges"].is_true()) {
    size_t tokens = 0;
    for (const auto [key, value] : description["vocab"].members()) {
      if (const auto bytes = to_bytes(key.string())) vocabulary_.add(*bytes, read_token_id(value));
      ++tokens;
    }
    whole_ = WholeWords(tokens);
    for (size_t byte = 0; byte < 256; ++byte)
      byte_ids_[byte] = vocabulary_.find(std::string(1, static_cast<char>(byte)));
    merges_.resize(std::bit_ceil(2 * description["merges"].size() + 1));
    uint32_t rank = 0;
    for (const json::Value merge : description["merges"].items()) {
      const std::string pair = merge.is_array() ? merge.at(0).string() + " " + merge.at(1).string() : merge.string();
      const std::string left = to_bytes(pair.substr(0, pair.find(' '))).value_or("");
      const std::string right = to_bytes(pair.substr(pair.find(' ') + 1)).value_or("");
      const Merge entry{vocabulary_.find(left), vocabulary_.find(right), vocabulary_.find(left + right), rank++};
      if (std::min({entry.left, entry.right, entry.merged}) < 0)
        reject_tokenizer("the merge " + quote(pair) + " is not in its vocabulary");
      merges_[slot_of(entry.left, entry.right)] = entry;
    }
  }

  void operator()(std::string_view word, std::vector<Piece>& pieces) const {
    const int32_t id = vocabulary_.find(word);
    if (ignores_merges_ && id != Vocabulary::kAbsent) return pieces.push_back({id, span_of(0, word.size())});
    whole_.split(word, id, pieces, [&] { merge_all(word, pieces); });
  }

 private:
  struct Merge {
    int32_t left = 0;
    int32_t right = 0;
    int32_t merged = Vocabulary::kAbsent;
    uint32_t rank = 0;
  };

  struct Link {
    uint32_t previous;
    uint32_t next;
  };

  [[nodiscard]] size_t slot_of(int32_t left, int32_t right) const {
    const size_t mask = merges_.size() - 1;
    size_t at = Random::mix(static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right)) & mask;
    while (merges_[at].merged >= 0 && (merges_[at].left != left || merges_[at].right != right)) at = (at + 1) & mask;
    return at;
  }

  // The pair of lowest rank, and then the leftmost, until none is left. The heap keeps a long word from being
  // quadratic.
  void merge_all(std::string_view word, std::vector<Piece>& pieces) const {
    for (size_t at = 0; at < word.size(); ++at) {
      if (const int32_t id = byte_ids_[static_cast<uint8_t>(word[at])]; id >= 0)
        pieces.push_back({id, span_of(at, at + 1)});
    }
    const auto count = static_cast<uint32_t>(pieces.size());
    thread_local std::vector<Link> links;
    thread_local std::vector<uint64_t> heap;  // A rank, and below it a position.
    const auto merge_at = [&](uint32_t i) -> const Merge* {
      if (i >= count || pieces[i].id < 0 || links[i].next >= count) return nullptr;
      const Merge& merge = merges_[slot_of(pieces[i].id, pieces[links[i].next].id)];
      return merge.merged >= 0 ? &merge : nullptr;
    };
    const auto offer = [&](uint32_t i) {
      if (const Merge* merge = merge_at(i)) {
        heap.push_back(uint64_t{merge->rank} << 32 | i);
        std::ranges::push_heap(heap, std::greater());
      }
    };
    links.clear();
    for (uint32_t i = 0; i < count; ++i) links.push_back({i - 1, i + 1});
    for (uint32_t i = 0; i < count; ++i) offer(i);
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, std::greater());
      const auto i = static_cast<uint32_t>(heap.back());
      const Merge* merge = merge_at(i);
      const bool is_current = merge != nullptr && merge->rank == heap.back() >> 32;
      heap.pop_back();
      if (!is_current) continue;
      Piece& right = pieces[links[i].next];
      pieces[i] = {merge->merged, {pieces[i].bytes.begin, right.bytes.end}};
      right.id = Vocabulary::kAbsent;
      links[i].next = links[links[i].next].next;
      if (links[i].next < count) links[links[i].next].previous = i;
      offer(links[i].previous);
      offer(i);
    }
    std::erase_if(pieces, [](const Piece& piece) { return piece.id < 0; });
  }

  bool ignores_merges_;
  Vocabulary vocabulary_;
  WholeWords whole_;
  std::array<int32_t, 256> byte_ids_{};
  std::vector<Merge> merges_;
};

}  // namespace

WordModel make_bpe(json::Value description) {
  for (const char* option : {"continuing_subword_prefix", "end_of_word_suffix", "byte_fallback", "dropout"}) {
    const json::Value value = description[option];
    if (value.is_set() && !value.is_false() && !value.equals("") && value.number() != 0) {
      reject_tokenizer(concat("the BPE option \"", option, "\" is not supported"));
    }
  }
  return Bpe(description);
}

}  // namespace reckon::encoder
