"""A frozen encoder with low-rank adapters, and the heads that share its pass."""

from dataclasses import dataclass
from typing import Any

import torch
from rows import PII_LABELS
from torch import Tensor, nn
from transformers import AutoModel

# These three are also in src/classify/adapter.h and window.h.
WINDOW_TOKENS = 128
SHAPES = 9
TOP_TOKENS = 4


@dataclass(frozen=True)
class Profile:
    encoder: str
    rank: int
    frozen_layers: int  # The lowest ones get no adapter, which saves their backward pass.
    tokens: int
    rate: float


PROFILES = {
    "fast": Profile("sentence-transformers/all-MiniLM-L6-v2", 16, 0, 4_000_000, 2e-3),
    "multilingual": Profile("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 12, 4, 600_000, 2e-3),
    "modernbert": Profile("answerdotai/ModernBERT-base", 6, 10, 200_000, 1.5e-3),
}


class Adapted(nn.Module):  # type: ignore[misc]
    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, rows: Tensor) -> Tensor:
        flat = rows.reshape(-1, rows.shape[-1])
        return self.frozen(flat).addmm_(flat @ self.down.T, self.up.T).view(*rows.shape[:-1], -1)


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self, profile: Profile, subjects: int) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(profile.encoder, dtype=torch.float32).requires_grad_(False).eval()
        for name, module in list(self.encoder.named_modules()):
            layer = next((int(part) for part in name.split(".") if part.isdigit()), -1)
            if isinstance(module, nn.Linear) and layer >= profile.frozen_layers:
                self.encoder.set_submodule(name, Adapted(module, profile.rank))
        width = self.encoder.config.hidden_size
        # An uncased tokenizer drops letter case and line breaks, which say much about names and forms.
        self.shapes = nn.Parameter(torch.zeros(SHAPES, width)) if profile.frozen_layers == 0 else None
        self.pii = nn.Linear(width, len(PII_LABELS))
        self.injection = nn.Linear(width, 1)
        self.subject = nn.Linear(width, max(subjects, 1))  # Shapes the encoder; `reckon train` fits the served head.
        for head in (self.pii, self.injection, self.subject):
            nn.init.zeros_(head.weight)
        self.pii.bias.data[0] = 4

    def forward(self, ids: Tensor, shapes: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits: of each token's PII label and attempt, and of each text's attempt and subject."""
        words = self.encoder.get_input_embeddings()(ids)
        if self.shapes is not None:
            words = words + self.shapes[shapes]
        hidden = self.encoder(inputs_embeds=words, attention_mask=mask).last_hidden_state
        attempts = self.injection(hidden)[..., 0]
        top = attempts.masked_fill(~mask, -1e4).topk(min(TOP_TOKENS, ids.shape[1])).values
        counted = top > -1e3
        mean = (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return self.pii(hidden), attempts, (top * counted).sum(1) / counted.sum(1), self.subject(mean)

    def learned(self) -> dict[str, Any]:
        return {name: value for name, value in self.named_parameters() if value.requires_grad}

    def served(self) -> dict[str, Tensor]:
        """What serving needs, under the names that it looks for."""
        return {
            name.removeprefix("encoder."): value.detach().half()
            for name, value in self.learned().items()
            if not name.startswith("subject.")
        }
