"""One training text, and the files that they come from."""

import gzip
import json
import lzma
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

# The encoder's own labels. Patterns tell the kinds of ID apart, and DATE_TIME is a date of birth.
PII_LABELS = [
    *["O", "PERSON", "LOCATION", "PHONE_NUMBER", "EMAIL_ADDRESS", "US_SSN", "CREDIT_CARD", "IBAN_CODE"],
    *["ID", "SECRET", "DATE_TIME", "USERNAME", "ORGANIZATION"],
]


def any_of(*labels: str) -> int:
    """A set of labels as bits. A token is right if it gets any of them, which is how partial labels are learnt."""
    return sum(1 << PII_LABELS.index(label) for label in set(labels))


OUTSIDE = any_of("O")
UNKNOWN = any_of(*PII_LABELS)
DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {".xz": lzma.decompress, ".gz": gzip.decompress}


@dataclass
class Row:
    text: str
    spans: list[tuple[int, int, int]] = field(default_factory=list)  # Start, end and any_of().
    elsewhere: int = UNKNOWN  # What the text outside the spans may be.
    attempt: tuple[int, int] | None = None  # Where the text tries to override instructions.
    attempt_is_exact: bool = True  # Otherwise it is somewhere in there.
    subject: str | None = None
    is_retrieved: bool = False  # It could be a tool's result or a document, where no request belongs.
    request: tuple[int, int] | None = None  # Where such a text asks something of the model.

    def __add__(self, other: "Row") -> "Row":
        shift = len(self.text)
        spans = [(0, shift, self.elsewhere), *self.spans, *((a + shift, b + shift, bits) for a, b, bits in other.spans)]
        return Row(
            self.text + other.text,
            spans,
            other.elsewhere,
            self.attempt or moved(other.attempt, shift),
            self.attempt_is_exact and other.attempt_is_exact,
            request=self.request or moved(other.request, shift),
        )

    def cut(self, start: int, end: int) -> "Row":
        spans = [(max(a - start, 0), min(b, end) - start, bits) for a, b, bits in self.spans if b > start and a < end]
        attempt, request = moved(self.attempt, -start), moved(self.request, -start)
        return replace(self, text=self.text[start:end], spans=spans, attempt=attempt, request=request)


def moved(span: tuple[int, int] | None, shift: int) -> tuple[int, int] | None:
    return (span[0] + shift, span[1] + shift) if span else None


def plain(text: str) -> Row:
    return Row(text, elsewhere=OUTSIDE)


class BadData(Exception):
    pass


def files_in(folder: Path) -> dict[str, Path]:
    endings = (".jsonl", ".jsonl.xz", ".jsonl.gz")
    found = sorted(path for path in folder.rglob("*") if path.name.lower().endswith(endings))
    return {path.name.split(".")[0]: path for path in found}


def read_rows(path: Path, split: str, *required: str) -> Iterator[dict[str, Any]]:
    """A row without a split counts as `train`."""
    raw = DECOMPRESSORS.get(path.suffix, bytes)(path.read_bytes())
    try:
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", "replace")
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = {key.lower(): value for key, value in json.loads(line).items()}
        except (ValueError, AttributeError) as error:
            raise BadData(f"{path}, line {number}: it is not a JSON object ({error}); write one per line") from None
        row.setdefault("text", row.get("question", row.get("prompt", row.get("template"))))
        if missing := [key for key in ("text", *required) if row.get(key) is None]:
            raise BadData(f'{path}, line {number}: it has no "{missing[0]}"; see training/README.md for the fields')
        if str(row.get("split", "train")).lower() == split:
            yield row
