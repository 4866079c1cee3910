// SentencePiece's unigram model: the split whose pieces' scores have the largest sum.
#include <algorithm>
#include <limits>

#include "encoder/tokenizer/vocabulary.h"
#include "encoder/tokenizer/whole_words.h"

namespace reckon::encoder {
namespace {

// In the vocabulary for every start of a piece, so that a search can stop where nothing longer can match.
constexpr int32_t kOnlyAPrefix = std::numeric_limits<int32_t>::max();

constexpr double kUnknownPenalty = 10;

class Unigram {
 public:
  explicit Unigram(json::Value description) : unknown_(read_token_id(description["unk_id"])) {
    for (const json::Value entry : description["vocab"].items()) {
      const std::string piece = entry.at(0).string();
      vocabulary_.add(piece, static_cast<int32_t>(scores_.size()));
      scores_.push_back(entry.at(1).number().value_or(0));
      for (size_t end = piece.size(); end > 1;) {
        end = utf8::boundary(piece, end - 1);
        if (end == 0 || vocabulary_.find(std::string_view(piece).substr(0, end)) != Vocabulary::kAbsent) break;
        vocabulary_.add(std::string_view(piece).substr(0, end), kOnlyAPrefix);
      }
    }
    if (static_cast<size_t>(unknown_) >= scores_.size()) reject_tokenizer("its unk_id is not in its vocabulary");
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    whole_ = WholeWords(scores_.size());
  }

  void operator()(std::string_view word, std::vector<Piece>& pieces) const {
    whole_.split(word, vocabulary_.find(word), pieces, [&] { search(word, pieces); });
  }

 private:
  struct Path {
    double score = 0;
    size_t last_begin = 0;
    int32_t last_id = Vocabulary::kAbsent;
  };

  void search(std::string_view word, std::vector<Piece>& pieces) const {
    thread_local std::vector<Path> best;  // To each byte.
    best.assign(word.size() + 1, {});
    for (size_t begin = 0; begin < word.size();) {
      const auto offer = [&](size_t end, int32_t id, double score) {
        score += best[begin].score;
        if (best[end].last_id < 0 || score > best[end].score) best[end] = {score, begin, id};
      };
      size_t first_end = begin;
      utf8::next(word, first_end);
      for (size_t end = first_end;; utf8::next(word, end)) {
        const int32_t id = vocabulary_.find(word.substr(begin, end - begin));
        if (id != Vocabulary::kAbsent && id != kOnlyAPrefix) {
          offer(end, id, scores_[static_cast<size_t>(id)]);
        } else if (end == first_end) {
          offer(end, unknown_, unknown_score_);
        }
        if (id == Vocabulary::kAbsent || end == word.size()) break;
      }
      begin = first_end;
    }
    for (size_t end = word.size(); end > 0; end = best[end].last_begin) {
      const Piece piece{best[end].last_id, span_of(best[end].last_begin, end)};
      if (piece.id == unknown_ && !pieces.empty() && pieces.back().id == unknown_) {
        pieces.back().bytes.begin = piece.bytes.begin;
      } else {
        pieces.push_back(piece);
      }
    }
    std::ranges::reverse(pieces);
  }

  int32_t unknown_;
  double unknown_score_ = 0;
  Vocabulary vocabulary_;
  std::vector<double> scores_;
  WholeWords whole_;
};

}  // namespace

WordModel make_unigram(json::Value description) {
  if (description["byte_fallback"].is_true()) reject_tokenizer("the Unigram option \"byte_fallback\" is not supported");
  return Unigram(description);
}

}  // namespace reckon::encoder
