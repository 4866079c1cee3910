// Fits on `train`, chooses on `dev`, and scores on `dev` and `test`.
#pragma once

#include <map>

#include "classify/subject_model.h"
#include "datasets/corpus.h"
#include "encoder/encoder.h"

namespace reckon::learn {

struct Tally {
  size_t rows = 0;
  size_t right_by_screen = 0;
  size_t right_by_cascade = 0;
  size_t sent_to_encoder = 0;
};

struct Trained {
  classify::SubjectModel model;
  std::map<std::pair<datasets::Split, std::string>, Tally> scores;  // By source.
};

// The head learns from `most_encoded` rows, or with 0 from all. Throws a Failure if there is too little to learn from.
Trained train_subject(std::vector<datasets::Example> examples, const encoder::Encoder& encoder, size_t threads,
                      size_t most_encoded);

}  // namespace reckon::learn
