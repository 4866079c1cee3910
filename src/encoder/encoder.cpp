#include "encoder/encoder.h"

#include "base/hash.h"
#include "base/text.h"
#include "encoder/families.h"
#include "encoder/tokenizer/load.h"
#include "kernels/dispatch.h"

namespace reckon::encoder {

Encoder::Encoder(hub::Model& model, Precision precision, const store::TensorFile* adapter)
    : tokenizer_(load_tokenizer(model)),
      checkpoint_(model, {&kernels::chosen_set(), precision}, adapter),
      transformer_(load_transformer(checkpoint_)),
      fingerprint_(hex(checkpoint_.fingerprint())) {
  const store::Tensor& words = *transformer_.words;
  if (static_cast<size_t>(tokenizer_.largest_id()) >= words.shape[0]) {
    fail(Fault::kBadConfig, "cannot load " + model.source(),
         concat("tensor ", quote(words.name), " has ", words.shape[0], " rows, but the tokenizer has ids up to ",
                tokenizer_.largest_id()),
         "take tokenizer.json and model.safetensors from the same model");
  }
  if (adapter != nullptr && adapter->tensors().contains("shapes")) {
    transformer_.shapes = adapter->floats("shapes", {kShapes, transformer_.width}).floats();
  }
  checkpoint_.finish_loading();
}

}  // namespace reckon::encoder
