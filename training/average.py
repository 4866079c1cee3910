"""Averages an adapter with the one that it was trained from, which tends to do better on unseen kinds of text."""

import argparse
import sys
from pathlib import Path

import torch
from adapter_file import write_adapter
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

NAME = "adapter.safetensors"


def average(earlier: dict[str, Tensor], later: dict[str, Tensor], share: float) -> dict[str, Tensor]:
    """A weight that only the later one has started at zero, except an adapter's first factor, which was random."""
    averaged = {}
    for name, value in later.items():
        start = earlier.get(name, value if name.endswith(".down") else torch.zeros_like(value))
        averaged[name] = start.float().lerp(value.float(), share).to(value.dtype)
    return averaged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path, help="the folder that was given as --start-from")
    parser.add_argument("later", type=Path, help="the folder that the run wrote")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the average")
    parser.add_argument("--share", type=float, default=0.5, help="of the later one, from 0 to 1")
    arguments = parser.parse_args()
    if not 0 <= arguments.share <= 1:
        parser.error("--share must be from 0 to 1")
    try:
        earlier, later = (safe_open(one / NAME, "pt").metadata() for one in (arguments.earlier, arguments.later))
        if earlier["encoder"] != later["encoder"]:
            sys.exit("error: the adapters are for different encoders; give the one that the later was trained from")
        tensors = average(load_file(arguments.earlier / NAME), load_file(arguments.later / NAME), arguments.share)
        arguments.out.mkdir(parents=True, exist_ok=True)
        write_adapter(arguments.out / NAME, tensors, {"encoder": later["encoder"]})
    except OSError as error:
        sys.exit(f"error: {error}")
    print(f"wrote the adapter; now run: reckon train --data DATA --out {arguments.out}")


if __name__ == "__main__":
    main()
