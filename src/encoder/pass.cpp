#include "encoder/pass.h"

#include <algorithm>
#include <cmath>

namespace reckon::encoder {
namespace {

using kernels::Activation;
using kernels::grow;
using kernels::kTileRows;

// A long text's attention comes in tasks of this many queries, so that short texts can get in between.
constexpr size_t kStretchQueries = 512;

// Each value in a head's first half turns with its partner in the second, by the token's angle for that pair.
void turn(float* __restrict__ first, float* __restrict__ second, const float* cosines, size_t pairs) {
  const float* sines = cosines + pairs;
  for (size_t i = 0; i < pairs; ++i) {
    const float turned = first[i] * cosines[i] - second[i] * sines[i];
    second[i] = second[i] * cosines[i] + first[i] * sines[i];
    first[i] = turned;
  }
}

}  // namespace

std::vector<float> Hidden::mean() const {
  std::vector<float> sum(width);
  for (size_t token = 0; token < tokens; ++token) {
    for (size_t i = 0; i < width; ++i) sum[i] += rows[token * stride + i];
  }
  for (float& value : sum) value /= static_cast<float>(std::max<size_t>(tokens, 1));
  return sum;
}

std::vector<float> Hidden::embedding() const {
  std::vector<float> values = mean();
  float squares = 1e-24F;
  for (const float value : values) squares += value * value;
  for (float& value : values) value /= std::sqrt(squares);
  return values;
}

void Pass::clear() {
  ids_.clear();
  positions_.clear();
  stretches_.clear();
  starts_.resize(1);
}

void Pass::add(std::span<const int32_t> ids) {
  for (size_t query = 0; query < ids.size(); query += kStretchQueries) {
    stretches_.push_back({tokens(), ids.size(), query, std::min(kStretchQueries, ids.size() - query)});
  }
  ids_.insert(ids_.end(), ids.begin(), ids.end());
  size_t position = model_.first_position;
  for (const int32_t id : ids) positions_.push_back(id == model_.padding_id ? model_.first_position - 1 : position++);
  starts_.push_back(tokens());
  grow(residual_, tokens() * model_.stride());
  grow(context_, tokens() * model_.stride());
  grow(qkv_, tokens() * model_.stride() * 3);
  grow(angles_, tokens() * model_.rotary_bases.size() * model_.head_size());
}

size_t Pass::blocks() const { return (tokens() + kBlockRows - 1) / kBlockRows; }

// Blocks are of even size, in whole tiles, so that the last does not read all the weights for a row or two.
Pass::Block Pass::block(size_t index) const {
  const size_t tiles = (tokens() + kTileRows - 1) / kTileRows;
  const auto edge = [&](size_t i) { return std::min(tokens(), tiles * i / blocks() * kTileRows); };
  return {edge(index), edge(index + 1) - edge(index)};
}

size_t Pass::tasks(size_t stage) const { return stage % 2 == 0 ? blocks() : stretches_.size() * model_.heads; }

void Pass::run(size_t stage, size_t task, Scratch& scratch) {
  const size_t widest = std::max(model_.stride(), model_.layers[0].up.outputs());
  scratch.operand.reserve(widest);
  grow(scratch.wide, kBlockRows * widest);
  grow(scratch.narrow, kBlockRows * model_.stride());
  if (stage == 0) {
    embed(block(task), scratch);
  } else if (stage % 2 == 1) {
    attend(model_.layers[stage / 2], stretches_[task / model_.heads], task % model_.heads, scratch);
  } else {
    finish_layer(stage / 2 - 1, block(task), scratch);
  }
}

Hidden Pass::result(size_t text) const {
  return {residual_.data() + starts_[text] * model_.stride(), starts_[text + 1] - starts_[text], model_.width,
          model_.stride()};
}

float* Pass::angles(size_t token, size_t base) {
  return &angles_[(token * model_.rotary_bases.size() + base) * model_.head_size()];
}

void Pass::find_angles(size_t token) {
  const size_t pairs = model_.head_size() / 2;
  for (size_t base = 0; base < model_.rotary_bases.size(); ++base) {
    for (size_t i = 0; i < pairs; ++i) {
      // In f32 and in this order, as the models were trained.
      const float frequency =
          1 / std::pow(model_.rotary_bases[base], static_cast<float>(i) / static_cast<float>(pairs));
      const float angle = static_cast<float>(positions_[token]) * frequency;
      angles(token, base)[i] = std::cos(angle);
      angles(token, base)[pairs + i] = std::sin(angle);
    }
  }
}

void Pass::embed(Block block, Scratch& scratch) {
  const size_t width = model_.width;
  for (size_t r = 0; r < block.rows; ++r) {
    const size_t token = block.first + r;
    float* word = row(residual_, token);
    float* place = model_.positions != nullptr ? row(scratch.narrow, r) : nullptr;
    const auto id = static_cast<size_t>(ids_[token]);
    model_.words->read(id % (size_t{1} << kShapeShift) * width, {word, width});
    if (!model_.shapes.empty()) {
      for (size_t i = 0; i < width; ++i) word[i] += model_.shapes[(id >> kShapeShift) * width + i];
    }
    if (place != nullptr) {
      model_.positions->read(positions_[token] * width, {place, width});
      for (size_t i = 0; i < model_.token_type.size(); ++i) place[i] += model_.token_type[i];
    }
    find_angles(token);
    model_.arithmetic.kernels->add_normalize(word, place, model_.after_embedding.view(), word);
    model_.layers[0].qkv.prepare(word, Activation::kNone, r, scratch.operand);
  }
  project(model_.layers[0], block, scratch);
}

void Pass::project(const Layer& layer, Block block, Scratch& scratch) {
  layer.qkv.multiply(scratch.operand, block.rows, row(qkv_, 3 * block.first));
  if (!layer.rotary) return;
  const size_t pairs = model_.head_size() / 2;
  for (size_t token = block.first; token < block.first + block.rows; ++token) {
    for (float* heads : {row(qkv_, 3 * token), row(qkv_, 3 * token + 1)}) {
      for (float* head = heads; head < heads + model_.width; head += 2 * pairs)
        turn(head, head + pairs, angles(token, *layer.rotary), pairs);
    }
  }
}

void Pass::attend(const Layer& layer, Stretch stretch, size_t head, Scratch& scratch) {
  const size_t begin = stretch.first_query - std::min(stretch.first_query, layer.reach);
  const size_t count = std::min(stretch.text_tokens, stretch.first_query + stretch.queries + layer.reach) - begin;
  const size_t size = model_.head_size();
  const size_t stride = model_.stride();
  const float* queries = row(qkv_, 3 * (stretch.text_start + begin)) + head * size;
  const kernels::Head view{.queries = queries,
                           .keys = queries + stride,
                           .values = queries + 2 * stride,
                           .stride = 3 * stride,
                           .tokens = count,
                           .size = size,
                           .reach = layer.reach,
                           .first_query = stretch.first_query - begin,
                           .query_count = stretch.queries,
                           .out = row(context_, stretch.text_start + begin) + head * size,
                           .out_stride = stride};
  grow(scratch.attention, kernels::attention_scratch_floats(count, size));
  const kernels::KernelSet& set = *model_.arithmetic.kernels;
  (model_.arithmetic.precision == Precision::kInt8 ? set.attend_quickly : set.attend)(view, scratch.attention.data());
}

// Everything between one attention and the next, for every family.
void Pass::finish_layer(size_t index, Block block, Scratch& scratch) {
  const Layer& layer = model_.layers[index];
  const Layer* next = index + 1 < model_.layers.size() ? &model_.layers[index + 1] : nullptr;
  Operand& operand = scratch.operand;

  for (size_t r = 0; r < block.rows; ++r)
    layer.attention_out.prepare(row(context_, block.first + r), Activation::kNone, r, operand);
  layer.attention_out.multiply(operand, block.rows, scratch.narrow.data());
  add_normalize(block, layer.after_attention, &layer.up, scratch);

  layer.up.multiply(operand, block.rows, scratch.wide.data());
  for (size_t r = 0; r < block.rows; ++r)
    layer.down.prepare(&scratch.wide[r * layer.up.outputs()], model_.activation, r, operand);
  layer.down.multiply(operand, block.rows, scratch.narrow.data());
  add_normalize(block, layer.after_feed_forward, next != nullptr ? &next->qkv : nullptr, scratch);

  if (next != nullptr) project(*next, block, scratch);
}

// Adds scratch.narrow to the residual, normalises it and makes it the next product's operand, in one visit to a row.
// The last norm of all leaves the result in the residual.
void Pass::add_normalize(Block block, const LayerNorm& norm, const Linear* next, Scratch& scratch) {
  for (size_t r = 0; r < block.rows; ++r) {
    float* residual = row(residual_, block.first + r);
    float* addend = row(scratch.narrow, r);
    float* normal = model_.norms_feed_residual || next == nullptr ? residual : addend;
    model_.arithmetic.kernels->add_normalize(residual, addend, norm.view(), normal);
    if (next != nullptr) next->prepare(normal, Activation::kNone, r, scratch.operand);
  }
}

}  // namespace reckon::encoder
