#include "encoder/pass.h"

#include <algorithm>
#include <cmath>

namespace reckon::encoder {

using kernels::Activation;
using kernels::grow;
using kernels::kTileRows;

std::vector<float> Hidden::embedding() const {
  std::vector<float> sum(width);
  for (size_t token = 0; token < tokens; ++token) {
    for (size_t i = 0; i < width; ++i) sum[i] += rows[token * stride + i];
  }
  float squares = 1e-24F;
  for (const float value : sum) squares += value * value;
  for (float& value : sum) value /= std::sqrt(squares);
  return sum;
}

void Pass::clear() {
  ids_.clear();
  positions_.clear();
  starts_.resize(1);
}

void Pass::add(std::span<const int32_t> ids) {
  ids_.insert(ids_.end(), ids.begin(), ids.end());
  for (uint32_t position = 0; position < ids.size(); ++position) positions_.push_back(position);
  starts_.push_back(tokens());
  grow(residual_, tokens() * model_.stride());
  grow(context_, tokens() * model_.stride());
  grow(qkv_, tokens() * model_.stride() * 3);
}

size_t Pass::blocks() const { return (tokens() + kBlockRows - 1) / kBlockRows; }

// Blocks are of even size, in whole tiles, so that the last does not read all the weights for a row or two.
Pass::Block Pass::block(size_t index) const {
  const size_t tiles = (tokens() + kTileRows - 1) / kTileRows;
  const auto edge = [&](size_t i) { return std::min(tokens(), tiles * i / blocks() * kTileRows); };
  return {edge(index), edge(index + 1) - edge(index)};
}

size_t Pass::tasks(size_t stage) const { return stage % 2 == 0 ? blocks() : (starts_.size() - 1) * model_.heads; }

void Pass::run(size_t stage, size_t task, Scratch& scratch) {
  const size_t widest = std::max(model_.stride(), model_.layers[0].up.outputs());
  scratch.operand.reserve(widest);
  grow(scratch.wide, kBlockRows * widest);
  grow(scratch.narrow, kBlockRows * model_.stride());
  if (stage == 0) {
    embed(block(task), scratch);
  } else if (stage % 2 == 1) {
    attend(task / model_.heads, task % model_.heads, scratch);
  } else {
    finish_layer(stage / 2 - 1, block(task), scratch);
  }
}

void Pass::run_all(Scratch& scratch) {
  for (size_t stage = 0; stage < stages(); ++stage) {
    for (size_t task = 0; task < tasks(stage); ++task) run(stage, task, scratch);
  }
}

Hidden Pass::result(size_t text) const {
  return {residual_.data() + starts_[text] * model_.stride(), starts_[text + 1] - starts_[text], model_.width,
          model_.stride()};
}

void Pass::embed(Block block, Scratch& scratch) {
  const size_t width = model_.width;
  for (size_t r = 0; r < block.rows; ++r) {
    const size_t token = block.first + r;
    float* word = row(residual_, token);
    float* place = row(scratch.narrow, r);
    model_.words->read(static_cast<size_t>(ids_[token]) * width, {word, width});
    model_.positions->read(positions_[token] * width, {place, width});
    for (size_t i = 0; i < model_.token_type.size(); ++i) place[i] += model_.token_type[i];
    model_.arithmetic.kernels->add_normalize(word, place, model_.after_embedding.view(), word);
    model_.layers[0].qkv.prepare(word, Activation::kNone, r, scratch.operand);
  }
  project(0, block, scratch);
}

void Pass::project(size_t layer, Block block, Scratch& scratch) {
  model_.layers[layer].qkv.multiply(scratch.operand, block.rows, row(qkv_, 3 * block.first));
}

void Pass::attend(size_t text, size_t head, Scratch& scratch) {
  const size_t first = starts_[text];
  const size_t count = starts_[text + 1] - first;
  if (count == 0) return;
  const size_t size = model_.head_size();
  const size_t stride = model_.stride();
  const float* queries = row(qkv_, 3 * first) + head * size;
  grow(scratch.attention, kernels::attention_scratch_floats(count, size));
  model_.arithmetic.kernels->attend({queries, queries + stride, queries + 2 * stride, 3 * stride, count, size, count,
                                     row(context_, first) + head * size, stride},
                                    scratch.attention.data());
}

// Everything between one attention and the next.
void Pass::finish_layer(size_t layer, Block block, Scratch& scratch) {
  const Layer& weights = model_.layers[layer];
  const Linear* next = layer + 1 < model_.layers.size() ? &model_.layers[layer + 1].qkv : nullptr;
  Operand& operand = scratch.operand;

  for (size_t r = 0; r < block.rows; ++r) {
    weights.attention_out.prepare(row(context_, block.first + r), Activation::kNone, r, operand);
  }
  weights.attention_out.multiply(operand, block.rows, scratch.narrow.data());
  add_normalize(block, weights.after_attention, &weights.up, scratch);

  weights.up.multiply(operand, block.rows, scratch.wide.data());
  for (size_t r = 0; r < block.rows; ++r) {
    weights.down.prepare(&scratch.wide[r * weights.up.outputs()], model_.activation, r, operand);
  }
  weights.down.multiply(operand, block.rows, scratch.narrow.data());
  add_normalize(block, weights.after_feed_forward, next, scratch);

  if (next != nullptr) project(layer + 1, block, scratch);
}

// Adds scratch.narrow to the residual, normalises it and makes it the next product's operand, in one visit to a row.
void Pass::add_normalize(Block block, const LayerNorm& norm, const Linear* next, Scratch& scratch) {
  for (size_t r = 0; r < block.rows; ++r) {
    float* residual = row(residual_, block.first + r);
    model_.arithmetic.kernels->add_normalize(residual, row(scratch.narrow, r), norm.view(), residual);
    if (next != nullptr) next->prepare(residual, Activation::kNone, r, scratch.operand);
  }
}

}  // namespace reckon::encoder
