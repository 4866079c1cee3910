"""Writes adapter.safetensors, as src/classify/adapter.cpp reads it."""

from pathlib import Path

import xxhash
from rows import PII_LABELS
from safetensors.torch import save
from torch import Tensor

FORMAT_VERSION = 2


def write_adapter(path: Path, tensors: dict[str, Tensor], facts: dict[str, str]) -> None:
    facts = facts | {"kind": "reckon-adapter", "version": str(FORMAT_VERSION), "pii_labels": "\n".join(PII_LABELS)}
    unmarked = save(tensors)
    data = unmarked[8 + int.from_bytes(unmarked[:8], "little") :]
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(tensors, facts | {"checksum": xxhash.xxh3_64_hexdigest(data)}))
    partial.replace(path)
