"""Writes a SmolLM2 or SmolLM3 checkpoint from the hub as a GGUF file: make_gguf.py MODEL FILE."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download


def tensors(path: str) -> Iterator[tuple[str, Any]]:
    """Of a safetensors file in bf16."""
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int(data[:8].view(np.uint64)[0])
    for name, entry in json.loads(bytes(data[8:start])).items():
        if name != "__metadata__":
            halves = data[start:][slice(*entry["data_offsets"])].view(np.uint16)
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def read(name: str) -> str:
    return Path(hf_hub_download(model, name)).read_text()


model, out = sys.argv[1:]
config, tokenizer = (json.loads(read(f"{name}.json")) for name in ["config", "tokenizer"])
is_smollm3 = config["model_type"] == "smollm3"
# The temporary file keeps 6 GB of tensors out of memory.
writer = gguf.GGUFWriter(out, config["model_type"], use_temp_file=True)
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
vocabulary = sorted(ids, key=ids.get)
# llama.cpp leaves control tokens out of a reply, so <think> must not be one.
kinds = {
    token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    for token in tokenizer["added_tokens"]
}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smaug-bpe" if is_smollm3 else "smollm")
writer.add_token_list(vocabulary)
writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in vocabulary])
writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
files = ["model.safetensors"]
if is_smollm3:
    writer.add_add_bos_token(False)
    writer.add_chat_template(read("chat_template.jinja"))
    files = sorted(set(json.loads(read("model.safetensors.index.json"))["weight_map"].values()))

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
half = config["hidden_size"] // config["num_attention_heads"] // 2
for name, values in (tensor for file in files for tensor in tensors(hf_hub_download(model, file))):
    if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and the checkpoint the halves of a head.
        values = values.reshape(-1, 2, half, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
    kind = np.float16 if values.ndim == 2 else np.float32
    writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values.astype(kind))
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
