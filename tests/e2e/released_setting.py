"""What a release's stored files were recorded with, and are opened with again."""

import json

from harness import ROOT, tenants
from tiny_models import write_checkpoint

CHECKPOINT = json.loads((ROOT / "tests/e2e/pytorch_families.json").read_text())[8]
SETTINGS = {**tenants("a", "b"), "rollouts": [{"name": "hashing", "policy": "prefix-hash", "weight": 0}]}
LONG_PROMPT = "Some text that is worth caching. " * 99
TEXTS = ["refund the card payment", "the server is slow and down", "Hello!", "a slow refund", "q u i c k"]
REQUEST = "A lamp for order ORD-123456, and write to ann@example.net or help@example.com."


def replicas_at(make, network):
    """Three replicas. Orders and Valkey's keys know a replica by its address, so the addresses are fixed."""
    return [make(host=f"127.0.{network}.{number}", port=18000) for number in (1, 2, 3)]


def tiny_encoder(folder):
    """Puts a tiny checkpoint where `reckon/tiny` is looked for, and returns the environment that finds it."""
    repository = folder / "hub/models--reckon--tiny"
    for name in ["refs", "snapshots"]:
        (repository / name).mkdir(parents=True)
    (repository / "refs/main").write_text("a" * 40)
    write_checkpoint(repository / "snapshots" / ("a" * 40), CHECKPOINT)
    return {"HF_HUB_CACHE": str(folder / "hub"), "HF_HUB_OFFLINE": "1", "RECKON_CACHE": str(folder / "cache")}
