"""Records what PyTorch and `transformers` compute, so that the tests in CI need neither."""

import json
import runpy
from pathlib import Path
from typing import Any

import torch
import transformers

TESTS = Path(__file__).parent.parent / "tests/e2e"
TINY = runpy.run_path(str(TESTS / "tiny_models.py"))

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "",
    "Hi!",
    "Prove that the sum of two odd integers is even.",
    "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)",
    "Grüße aus Köln, 你好, and a 🙂 for good measure.",
    " ".join(f"On day {day} the river rose {day * 7 % 13} cm and the ferry stayed in port." for day in range(29)),
]

COMMON = {"vocab_size": 31, "max_position_embeddings": 600, "pad_token_id": 1}
BERT = {"hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 80, "num_hidden_layers": 2}
MODERN = {**BERT, "local_attention": 16, "global_attn_every_n_layers": 3, "cls_token_id": 2, "sep_token_id": 3}
FAMILIES: dict[str, dict[str, Any]] = {
    "Bert": {"model_type": "bert", **BERT, "hidden_size": 52},
    "DistilBert": {"model_type": "distilbert", "dim": 64, "n_heads": 2, "hidden_dim": 80, "n_layers": 2},
    "Roberta": {"model_type": "roberta", **BERT, "layer_norm_eps": 1e-5},
    "XLMRoberta": {"model_type": "xlm-roberta", **BERT},
    "ModernBert": {"model_type": "modernbert", **MODERN, "classifier_pooling": "mean"},
}
WITH_OPTIONS = {
    **FAMILIES["ModernBert"],
    **dict.fromkeys(["norm_bias", "attention_bias", "mlp_bias", "classifier_bias"], True),
    "classifier_pooling": "cls",
    "layer_types": ["sliding_attention", "full_attention"],
    "rope_parameters": {
        "full_attention": {"rope_type": "default", "rope_theta": 500.0},
        "sliding_attention": {"rope_type": "default", "rope_theta": 20.0},
    },
}


def rounded(values: Any) -> list[float]:
    return [round(value, 5) for value in values.tolist()]


def pooled(hidden: Any) -> list[float]:
    return rounded(torch.nn.functional.normalize(hidden[0].mean(0), dim=0))


def record_encoder() -> list[dict[str, Any]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    model = transformers.AutoModel.from_pretrained(ENCODER).eval()
    states = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state for text in TEXTS]
    return [{"text": t, "tokens": h.shape[1], "embedding": pooled(h)} for t, h in zip(TEXTS, states, strict=True)]


def record_tiny(architecture: str, settings: dict[str, Any]) -> dict[str, Any]:
    config = {**COMMON, **settings, "architectures": [architecture], "id2label": {0: "O", 1: "B-X", 2: "B-Y"}}
    model = getattr(transformers, architecture)(transformers.AutoConfig.for_model(**config)).eval()
    shapes = {name: list(tensor.shape) for name, tensor in model.state_dict().items()}
    model.load_state_dict({name: torch.tensor(TINY["weights"](name, shape)) for name, shape in shapes.items()})
    inputs = [torch.tensor([[2, *map(TINY["VOCABULARY"].index, text.split()), 3]]) for text in TINY["TEXTS"]]
    return {
        "config": config,
        "shapes": shapes,
        "embeddings": [pooled(model.base_model(ids).last_hidden_state) for ids in inputs],
        "probabilities": [rounded(row) for row in model(inputs[1]).logits.reshape(-1, 3).softmax(1)],
    }


def save(name: str, rows: list[dict[str, Any]]) -> None:
    (TESTS / name).write_text("[\n" + ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows) + "\n]\n")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    save("pytorch_embeddings.json", record_encoder())
    kinds = [*FAMILIES.items(), ("ModernBert", WITH_OPTIONS)]
    tasks = ["ForSequenceClassification", "ForTokenClassification"]
    save("pytorch_families.json", [record_tiny(name + task, settings) for name, settings in kinds for task in tasks])
