"""Writes a hub model that has tied embeddings in int8, as vLLM reads it: quantize_int8.py MODEL FOLDER.

Weights are rounded to the nearest, with a scale for each row. vLLM scales each token's activations as it goes.
"""

import json
import shutil
import sys
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

INT8 = {"num_bits": 8, "type": "int", "symmetric": True}
SCHEME = {
    "targets": ["Linear", "re:.*lm_head"],
    "weights": INT8 | {"strategy": "channel", "dynamic": False},
    "input_activations": INT8 | {"strategy": "token", "dynamic": True},
}
QUANTIZATION = {
    "quant_method": "compressed-tensors",
    "format": "int-quantized",
    "config_groups": {"group_0": SCHEME},
}


def quantized(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    # The output layer gets a copy of the embeddings, so that it can be in int8 while they are not.
    if "model.embed_tokens.weight" in tensors:
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"]
    for name in [name for name in tensors if name.endswith(("_proj.weight", "lm_head.weight"))]:
        weight = tensors[name].float()
        scale = weight.abs().amax(dim=1, keepdim=True) / 127
        tensors |= {name: (weight / scale).round().to(torch.int8), name + "_scale": scale}
    return tensors


model, out = sys.argv[1], Path(sys.argv[2])
source = Path(snapshot_download(model, allow_patterns=["*.json", "*.jinja", "*.safetensors"]))
out.mkdir(parents=True, exist_ok=True)
for path in source.iterdir():
    if path.suffix == ".safetensors":
        save_file(quantized(load_file(path)), out / path.name)
    elif path.name != "config.json":
        shutil.copyfile(path, out / path.name)
config = json.loads((source / "config.json").read_text())
(out / "config.json").write_text(
    json.dumps(config | {"quantization_config": QUANTIZATION, "tie_word_embeddings": False})
)
