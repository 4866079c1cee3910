#include "tools/ranker.h"

#include <re2/re2.h>

#include <cmath>
#include <numeric>
#include <set>

#include "base/text.h"
#include "base/utf8.h"
#include "classify/stem.h"

namespace reckon::tools {
namespace {

constexpr size_t kLongestQuery = 2 * kKiB;
constexpr size_t kMostParts = 7;
constexpr Duration kLongestEmbedding = 1min;
constexpr size_t kBytesPerEmbedding = 1600;

// Both kinds of score are in standard deviations over the list.
constexpr float kWordsWeight = 0.4F;
constexpr float kPartPenalty = 1;  // A part says less than the whole query does.

// "getHTTPStatus" and "get_http.status" both become three words.
std::string spaced(std::string name) {
  static const RE2 before_capital("([a-z0-9])([A-Z])");
  static const RE2 after_initials("([A-Z])([A-Z][a-z])");
  RE2::GlobalReplace(&name, before_capital, R"(\1 \2)");
  RE2::GlobalReplace(&name, after_initials, R"(\1 \2)");
  std::ranges::replace_if(name, [](char c) { return c == '_' || c == '.' || c == '-'; }, ' ');
  return name;
}

// Only the start of a stem counts, which makes "translate" and "translation" one word.
std::vector<uint64_t> words_of(std::string text) {
  constexpr size_t kStemLetters = 6;
  text = lower(spaced(std::move(text)));
  std::ranges::replace_if(text, [](char c) { return c > 0 && !is_letter(c) && !is_digit(c); }, ' ');
  std::vector<uint64_t> words;
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty()) words.push_back(hash64(classify::stem(word).substr(0, kStemLetters)));
  }
  return words;
}

std::vector<float> standardized(std::vector<float> scores) {
  const auto count = static_cast<float>(scores.size());
  const float mean = std::reduce(scores.begin(), scores.end()) / count;
  for (float& score : scores) score -= mean;
  const float deviation = std::sqrt(std::transform_reduce(scores.begin(), scores.end(), scores.begin(), 0.0F) / count);
  for (float& score : scores) score /= deviation + 1e-9F;
  return scores;
}

}  // namespace

std::vector<std::string> parts_of(std::string_view query) {
  static const RE2 joint(R"([.?!;]\s+|,? (?:and then|and also|then|also|as well as|and) )");
  constexpr ptrdiff_t kFewestSpaces = 2;
  std::vector<std::string> parts{std::string(query.substr(0, utf8::boundary(query, kLongestQuery)))};
  std::string lines = parts[0];
  RE2::GlobalReplace(&lines, joint, "\n");
  for (const std::string_view line : split(lines, '\n')) {
    if (std::ranges::count(trim(line), ' ') >= kFewestSpaces && parts.size() < kMostParts)
      parts.emplace_back(trim(line));
  }
  if (parts.size() == 2) parts.pop_back();
  return parts;
}

Ranker::Ranker(const ToolList& list) {
  constexpr float kSaturation = 1.2F;  // BM25's k1 and b.
  constexpr float kLengthWeight = 0.75F;
  std::vector<float> lengths;
  for (uint32_t tool = 0; tool < list.size(); ++tool) {
    const auto [name, description, parameters] = list.text_of(tool);
    summaries_.push_back(concat(spaced(name), ". ", description));
    const std::vector<uint64_t> words = words_of(concat(name, ' ', name, ' ', description, parameters));
    for (const uint64_t word : words) {
      std::vector<Posting>& postings = postings_[word];
      if (postings.empty() || postings.back().tool != tool) postings.push_back({tool, 0});
      ++postings.back().weight;
    }
    lengths.push_back(static_cast<float>(words.size()));
    bytes_ += summaries_.back().size() + words.size() * sizeof(Posting) + kBytesPerEmbedding;
  }
  const auto tools = static_cast<float>(list.size());
  const float usual_length = std::reduce(lengths.begin(), lengths.end()) / tools;
  for (auto& [word, postings] : postings_) {
    const auto having = static_cast<float>(postings.size());
    const float rarity = std::log1p((tools - having + 0.5F) / (having + 0.5F));
    for (auto& [tool, weight] : postings) {
      const float length = 1 - kLengthWeight + kLengthWeight * lengths[tool] / usual_length;
      weight = rarity * weight * (kSaturation + 1) / (weight + kSaturation * length);
    }
    bytes_ += 64;
  }
}

void Ranker::embed_tools(classify::Embedder& embedder, SaltedTenant owner, Instant now,
                         std::function<void(bool)> done) {
  std::unique_lock lock(mutex_);
  if (!embeddings_.empty()) return done(true);
  waiting_.push_back(std::move(done));
  if (waiting_.size() > 1) return;
  lock.unlock();
  embedder.embed({owner, now + kLongestEmbedding, /*is_remembered=*/true}, summaries_,
                 std::bind_front(&Ranker::take_embeddings, shared_from_this()));
}

void Ranker::take_embeddings(std::vector<classify::Embedding> embeddings) {
  const bool has_all = std::ranges::none_of(embeddings, [](const auto& one) { return one.values.empty(); });
  const std::lock_guard lock(mutex_);
  if (has_all) embeddings_ = std::move(embeddings);
  for (const auto& done : std::exchange(waiting_, {})) done(has_all);
}

std::vector<float> Ranker::word_scores(std::string_view query) const {
  std::vector<float> scores(summaries_.size());
  const std::vector<uint64_t> words = words_of(std::string(query));
  for (const uint64_t word : std::set(words.begin(), words.end())) {
    const auto found = postings_.find(word);
    if (found == postings_.end()) continue;
    for (const auto [tool, weight] : found->second) scores[tool] += weight;
  }
  return scores;
}

std::vector<float> Ranker::cosines(const classify::Embedding& query) const {
  std::vector<float> scores(embeddings_.size());
  std::ranges::transform(embeddings_, scores.begin(), [&](const classify::Embedding& tool) {
    return std::transform_reduce(query.values.begin(), query.values.end(), tool.values.begin(), 0.0F);
  });
  return scores;
}

std::vector<size_t> Ranker::rank(std::span<const std::string> parts,
                                 std::span<const classify::Embedding> embeddings) const {
  std::vector<float> best(summaries_.size(), -INFINITY);
  for (size_t part = 0; part < parts.size(); ++part) {
    const std::vector<float> by_meaning = standardized(cosines(embeddings[part]));
    const std::vector<float> by_words = standardized(word_scores(parts[part]));
    for (size_t tool = 0; tool < best.size(); ++tool)
      best[tool] =
          std::max(best[tool], by_meaning[tool] + kWordsWeight * by_words[tool] - (part > 0 ? kPartPenalty : 0));
  }
  std::vector<size_t> order(best.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t tool) { return best[tool]; });
  return order;
}

}  // namespace reckon::tools
