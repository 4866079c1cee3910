"""Fine-tunes one encoder for subject, PII and injection. Run it again to resume."""

import argparse
import random
import sys
from dataclasses import replace
from pathlib import Path

import torch
from adapter_file import write_adapter
from batches import Batch, by_length, encode, losses
from mixture import Mixture
from model import PROFILES, WINDOW_TOKENS, Model
from rows import BadData
from safetensors.torch import load_file
from screen import fit_pii_screen, fit_screen
from tokenizers import Tokenizer
from torch import Tensor
from tqdm import tqdm

ROWS_PER_BATCH_TOKEN = 2  # In a round, which is drawn from its own seed and ends with a checkpoint.
BATCHES_PER_STEP = 3  # Each has texts of one length, and a step must see every kind of row.


class Run:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.profile = arguments, PROFILES[arguments.profile]
        self.budget = arguments.tokens or self.profile.tokens
        self.mixture = Mixture(arguments.data, "train", arguments.leave_out, random.Random(arguments.seed))
        self.mixture.foreign_weight = self.profile.foreign_weight
        self.mixture.public_weight = self.profile.public_weight
        self.encoder = arguments.encoder or self.profile.encoder
        local = Path(self.encoder) / "tokenizer.json"
        self.tokenizer = Tokenizer.from_file(str(local)) if local.exists() else Tokenizer.from_pretrained(self.encoder)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(WINDOW_TOKENS)
        self.tokenizer.encode_special_tokens = True
        torch.manual_seed(arguments.seed)
        dtype = torch.bfloat16 if arguments.bf16 else torch.float32
        self.model = Model(replace(self.profile, encoder=self.encoder), len(self.mixture.subjects), dtype)
        if arguments.compile:
            self.model.compile_layers()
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
            self.model.start_from(load_file(self.arguments.start_from / "adapter.safetensors"))

    def step(self, batches: list[Batch]) -> Tensor:
        done = self.tokens / self.budget
        peak = (self.arguments.rate or self.profile.rate) / (3 if self.arguments.start_from else 1)
        self.optimizer.param_groups[0]["lr"] = peak * max(0.01, min(done / 0.04, 1, (1 - done) / 0.7))
        total = torch.zeros(3)
        for batch in batches:
            loss = losses(self.model, batch)
            loss.sum().backward()
            total += loss.detach()
            self.tokens += int(batch.lengths.sum())
        torch.nn.utils.clip_grad_norm_(self.model.learned().values(), 1)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return total

    def train_round(self) -> Tensor:
        generator, batch_tokens = self.mixture.random, self.arguments.batch_tokens
        generator.seed(f"{self.arguments.seed} {self.budget} {self.rounds}")
        rows = (self.mixture.draw() for _ in range(ROWS_PER_BATCH_TOKEN * batch_tokens))
        batches = by_length([encode(self.tokenizer, self.mixture.subjects, row) for row in rows], batch_tokens)
        generator.shuffle(batches)
        starts = range(0, len(batches), BATCHES_PER_STEP)
        total = sum(self.step(batches[i : i + BATCHES_PER_STEP]) for i in starts if self.tokens < self.budget)
        self.rounds += 1
        state = {"learned": self.model.learned(), "optimizer": self.optimizer.state_dict(), "settings": self.settings}
        torch.save(state | {"rounds": self.rounds, "tokens": self.tokens}, self.checkpoint.with_suffix(".partial"))
        self.checkpoint.with_suffix(".partial").replace(self.checkpoint)
        return total / sum(len(batch.lengths) for batch in batches)

    def finish(self) -> None:
        self.mixture.random.seed(self.arguments.seed)
        torch.manual_seed(self.arguments.seed)
        rows = [self.mixture.draw() for _ in range(min(80_000, self.budget // 10))]
        screen = fit_screen(rows) | fit_pii_screen(rows)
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
    parser.add_argument("--rate", type=float, help="the peak learning rate (default: the profile's)")
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="SOURCE", help="files to skip, by name")
    parser.add_argument("--start-from", type=Path, metavar="FOLDER", help="go on from an adapter, at a lower rate")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bf16", action="store_true", help="for the frozen encoder; faster where the processor has it")
    parser.add_argument("--compile", action="store_true", help="faster after the first minutes; needs a C++ compiler")
    parser.add_argument("--batch-tokens", type=int, default=400, help="three batches make a step")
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
