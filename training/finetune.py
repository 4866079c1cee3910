"""Fine-tunes one encoder for subject, PII and injection. Run it again to resume."""

import argparse
import random
import sys
from dataclasses import replace
from pathlib import Path

import torch
import xxhash
from batches import Encoded, by_length, encode, losses
from mixture import Mixture
from model import PROFILES, WINDOW_TOKENS, Model
from rows import PII_LABELS, BadData
from safetensors.torch import save
from screen import fit_screen
from tokenizers import Tokenizer
from torch import Tensor
from tqdm import tqdm

FORMAT_VERSION = 1
ROWS_PER_ROUND = 1024  # A round is drawn from its own seed, and ends with a checkpoint.


def write_adapter(path: Path, tensors: dict[str, Tensor], facts: dict[str, str]) -> None:
    facts = facts | {"kind": "reckon-adapter", "version": str(FORMAT_VERSION), "pii_labels": "\n".join(PII_LABELS)}
    unmarked = save(tensors)
    data = unmarked[8 + int.from_bytes(unmarked[:8], "little") :]
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(tensors, facts | {"checksum": xxhash.xxh3_64_hexdigest(data)}))
    partial.replace(path)


class Run:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.profile = arguments, PROFILES[arguments.profile]
        self.budget = arguments.tokens or self.profile.tokens
        self.mixture = Mixture(arguments.data, "train", arguments.leave_out, random.Random(arguments.seed))
        self.encoder = arguments.encoder or self.profile.encoder
        local = Path(self.encoder) / "tokenizer.json"
        self.tokenizer = Tokenizer.from_file(str(local)) if local.exists() else Tokenizer.from_pretrained(self.encoder)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(WINDOW_TOKENS)
        self.tokenizer.encode_special_tokens = True
        torch.manual_seed(arguments.seed)
        self.model = Model(replace(self.profile, encoder=self.encoder), len(self.mixture.subjects))
        self.optimizer = torch.optim.AdamW(
            self.model.learned().values(), betas=(0.9, 0.98), weight_decay=0.01, fused=True
        )
        self.rounds = self.tokens = 0
        self.checkpoint = arguments.out / "checkpoint.pt"
        self.settings = repr(
            [self.encoder, self.budget, arguments.seed, sorted(arguments.leave_out), self.mixture.subjects]
        )

    def resume(self) -> None:
        if self.checkpoint.exists():
            state = torch.load(self.checkpoint)
            if state["settings"] != self.settings:
                raise BadData(f"{self.checkpoint} is of a run with other settings; delete it, or choose another --out")
            self.optimizer.load_state_dict(state["optimizer"])
            self.rounds, self.tokens = state["rounds"], state["tokens"]
            self.model.load_state_dict(state["learned"], strict=False)
        elif self.arguments.start_from:
            learned = torch.load(self.arguments.start_from / "checkpoint.pt")["learned"]
            self.model.load_state_dict(learned, strict=False)

    def step(self, batches: list[list[Encoded]]) -> Tensor:
        done = self.tokens / self.budget
        peak = self.profile.rate / (4 if self.arguments.start_from else 1)
        self.optimizer.param_groups[0]["lr"] = peak * max(0.01, min(done / 0.04, 1, (1 - done) / 0.7))
        total = torch.zeros(3)
        for batch in batches:
            loss = losses(self.model, batch)
            loss.sum().backward()
            total += loss.detach()
            self.tokens += sum(len(row.tokens) for row in batch)
        torch.nn.utils.clip_grad_norm_(self.model.learned().values(), 1)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return total

    def train_round(self) -> Tensor:
        generator = self.mixture.random
        generator.seed(f"{self.arguments.seed} {self.budget} {self.rounds}")
        batches = by_length(
            [encode(self.tokenizer, self.mixture.subjects, self.mixture.draw()) for _ in range(ROWS_PER_ROUND)]
        )
        generator.shuffle(batches)
        size = 3 if self.budget > 2e6 else 2 if self.budget > 1e6 else 1  # A short run needs its steps more.
        total = sum(self.step(batches[i : i + size]) for i in range(0, len(batches), size) if self.tokens < self.budget)
        self.rounds += 1
        state = {"learned": self.model.learned(), "optimizer": self.optimizer.state_dict(), "settings": self.settings}
        torch.save(state | {"rounds": self.rounds, "tokens": self.tokens}, self.checkpoint.with_suffix(".partial"))
        self.checkpoint.with_suffix(".partial").replace(self.checkpoint)
        return total / ROWS_PER_ROUND

    def finish(self) -> None:
        self.mixture.random.seed(self.arguments.seed)
        torch.manual_seed(self.arguments.seed)
        screen = fit_screen(self.mixture, min(60_000, self.budget // 10))
        write_adapter(
            self.arguments.out / "adapter.safetensors", self.model.served() | screen, {"encoder": self.encoder}
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with pii/, injection/, intent/ or everyday/")
    parser.add_argument("--out", type=Path, required=True, help="a folder for adapter.safetensors and the checkpoint")
    parser.add_argument("--profile", choices=PROFILES, default="fast")
    parser.add_argument("--encoder", help="a hub id or folder, in place of the profile's")
    parser.add_argument("--tokens", type=int, help="how many to train on (default: the profile's)")
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="SOURCE", help="files to skip, by name")
    parser.add_argument("--start-from", type=Path, metavar="FOLDER", help="go on from another run, at a lower rate")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        run = Run(arguments)
        run.resume()
    except (BadData, OSError) as error:
        sys.exit(f"error: {error}")
    with tqdm(total=run.budget, initial=run.tokens, unit="token", unit_scale=True) as progress:
        while run.tokens < run.budget:
            pii, injection, subject = run.train_round().tolist()
            progress.set_postfix(pii=pii, injection=injection, subject=subject, refresh=False)
            progress.update(min(run.tokens, run.budget) - progress.n)
    run.finish()
    print(f"wrote the adapter; now run: reckon train --data {arguments.data} --out {arguments.out}")


if __name__ == "__main__":
    main()
