"""Records PyTorch's embeddings for tests/e2e/test_encoder.py, which then needs no PyTorch."""

import json
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "",
    "Hi!",
    "Prove that the sum of two odd integers is even.",
    "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)",
    "Grüße aus Köln, 你好, and a 🙂 for good measure.",
    " ".join(f"On day {day} the river rose {day * 7 % 13} cm and the ferry stayed in port." for day in range(29)),
]

if __name__ == "__main__":
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()
    rows = []
    for text in TEXTS:
        with torch.no_grad():
            hidden = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0]
        embedding = [round(value, 5) for value in torch.nn.functional.normalize(hidden.mean(0), dim=0).tolist()]
        rows.append(json.dumps({"text": text, "tokens": len(hidden), "embedding": embedding}))
    (Path(__file__).parent.parent / "tests/e2e/pytorch_embeddings.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")
