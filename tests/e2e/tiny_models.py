"""Tiny checkpoints of every family. Their weights follow from the tensors' names, so none has to be stored."""

import json
import string
import zlib

import numpy as np

VOCABULARY = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
# One holds the padding token, and one is longer than a local window and than one task of attention.
TEXTS = ["a", "q u i c k [PAD] b r o w n", " ".join("thequickbrownfoxjumpsoverthelazydog" * 16)]


def weights(name, shape):
    """Multiples of 1/64, which f16 and bf16 hold exactly."""
    values = np.random.RandomState(zlib.crc32(name.encode())).randint(-16, 17, shape) / 64
    return (values + ("norm.weight" in name.lower())).astype(np.float32)


def write_checkpoint(folder, recorded, dtype="F32", prefix="", change=lambda name, values: values):
    encode = {
        "F32": lambda values: values,
        "F16": lambda values: values.astype(np.float16),
        "BF16": lambda values: (values.view(np.uint32) >> 16).astype(np.uint16),
    }[dtype]
    header, data = {}, b""
    for name, shape in recorded["shapes"].items():
        values = change(name, weights(name, shape))
        stored = encode(values).tobytes()
        offsets = [len(data), len(data) + len(stored)]
        header[prefix + name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += stored
    text = json.dumps(header).encode()
    folder.mkdir(exist_ok=True)
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
    (folder / "config.json").write_text(json.dumps(recorded["config"]))
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    return folder
