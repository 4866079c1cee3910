"""A frozen encoder with low-rank adapters, and the heads that share its pass."""

from dataclasses import dataclass
from typing import Any

import torch
from rows import PII_LABELS
from torch import Tensor, nn
from transformers import AutoModel, GradientCheckpointingLayer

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
    foreign_weight: float = 1  # How much of the mixture is in other languages, against the usual.
    public_weight: float = 1  # The same for labelled public rows.


PROFILES = {
    "fast": Profile("sentence-transformers/all-MiniLM-L6-v2", 16, 0, 4_000_000, 2e-3),
    "multilingual": Profile(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 12, 0, 12_000_000, 1e-3, 6, 1.5
    ),
    "modernbert": Profile("answerdotai/ModernBERT-base", 6, 10, 6_000_000, 1.5e-3, 0.2, 1.7),
}


class Adapted(nn.Module):  # type: ignore[misc]
    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, rows: Tensor) -> Tensor:
        flat = rows.reshape(-1, rows.shape[-1])
        return (
            self.frozen(flat)
            .addmm_(flat @ self.down.T.to(flat.dtype), self.up.T.to(flat.dtype))
            .view(*rows.shape[:-1], -1)
        )


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self, profile: Profile, subjects: int, dtype: torch.dtype) -> None:
        super().__init__()
        # On windows as short as these, plain attention trains a third faster than PyTorch's fused one.
        self.encoder = AutoModel.from_pretrained(profile.encoder, dtype=dtype, attn_implementation="eager")
        self.encoder.requires_grad_(False).eval()
        for name, module in list(self.encoder.named_modules()):
            layer = next((int(part) for part in name.split(".") if part.isdigit()), -1)
            if isinstance(module, nn.Linear) and layer >= profile.frozen_layers:
                self.encoder.set_submodule(name, Adapted(module, profile.rank))
        width = self.encoder.config.hidden_size
        # An uncased tokenizer drops letter case and line breaks, which say much about names and forms.
        self.shapes = nn.Parameter(torch.zeros(SHAPES, width)) if profile.frozen_layers == 0 else None
        self.pii = nn.Linear(width, len(PII_LABELS))
        self.injection = nn.Linear(width, 1)
        self.planted = nn.Linear(width, 1)
        self.subject = nn.Linear(width, max(subjects, 1))  # Shapes the encoder; `reckon train` fits the served head.
        for head in (self.pii, self.injection, self.planted, self.subject):
            nn.init.zeros_(head.weight)
        self.pii.bias.data[0] = 4

    def forward(self, ids: Tensor, shapes: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits: of each token's PII label and attempt, and of each text's attempt and subject.

        An attempt has two, as a person's words and as a tool's result.
        """
        words = self.encoder.get_input_embeddings()(ids)
        if self.shapes is not None:
            words = words + self.shapes[shapes].to(words.dtype)
        hidden = self.encoder(inputs_embeds=words, attention_mask=mask).last_hidden_state.float()
        attempts = torch.cat([self.injection(hidden), self.planted(hidden)], -1)
        top = attempts.masked_fill(~mask[..., None], -1e4).topk(min(TOP_TOKENS, ids.shape[1]), dim=1).values
        counted = top > -1e3
        mean = (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return self.pii(hidden), attempts, (top * counted).sum(1) / counted.sum(1), self.subject(mean)

    def compile_layers(self) -> None:
        """Layers share their compiled code, but need it with and without gradients, adapters and padding."""
        torch.compiler.config.recompile_limit = 32
        for module in self.encoder.modules():
            if isinstance(module, GradientCheckpointingLayer):
                module.compile(dynamic=True)

    def learned(self) -> dict[str, Any]:
        return {name: value for name, value in self.named_parameters() if value.requires_grad}

    def start_from(self, served: dict[str, Tensor]) -> None:
        """An adapter of version 1 has no head for planted instructions, which then starts as the one for attempts."""
        for name, value in self.learned().items():
            known = served.get(name.removeprefix("encoder."), served.get(name.replace("planted.", "injection.")))
            if known is not None:
                value.data.copy_(known)

    def served(self) -> dict[str, Tensor]:
        """What serving needs, under the names that it looks for."""
        return {
            name.removeprefix("encoder."): value.detach().half()
            for name, value in self.learned().items()
            if not name.startswith("subject.")
        }
