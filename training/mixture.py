"""Draws training rows: public or users' data, generated text, and the two combined."""

import random
import re
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from grammar import Grammar
from rows import OUTSIDE, PII_LABELS, UNKNOWN, BadData, Row, any_of, files_in, plain, read_rows

NAMES_ONLY = any_of(*(label for label in PII_LABELS if label not in ("PERSON", "LOCATION", "ORGANIZATION")))
# What unmarked text may be, in sources that mark only some types or miss many.
UNMARKED = {
    "wnut17": NAMES_ONLY,
    "wikigold": NAMES_ONLY,
    "privy": UNKNOWN,
    "gretel-finance": UNKNOWN,
    "multi-pii": UNKNOWN,
}
OTHER_TYPES = {
    **dict.fromkeys(["US_PASSPORT", "US_DRIVER_LICENSE", "US_BANK_NUMBER"], any_of("ID")),
    **dict.fromkeys(["AGE", "TITLE", "NRP", "URL", "IP_ADDRESS", "MAC_ADDRESS"], OUTSIDE),
    "DATE_TIME": any_of("O", "DATE_TIME"),
}
# Questions about the world name people and places, but hold no personal data.
IMPERSONAL = (
    "mmlu_pro",
    "theoremqa",
    "expertqa",
    "nq_open",
    "mbpp",
    "humaneval",
    "vicuna",
    "gsm8k",
    "bbh",
    "xstest-safe",
)
PRESIDIO_SLOTS = {"first_name.*": "first", "last_name.*": "last", "name.*|person": "name", "prefix.*": "title"}
PRESIDIO_SLOTS |= {
    "phone_number": "phone",
    "credit_card_number": "card",
    "organization": "company",
    "zipcode": "postcode",
}
PRESIDIO_SLOTS |= {"street_name": "street", "date_of_birth": "birth", "date_time": "date", "state_abbr": "state"}
LONGEST_PIECE = 420  # Characters: about a window.


class Mixture:
    def __init__(self, data: Path, split: str, left_out: Collection[str], generator: random.Random) -> None:
        self.random, self.grammar = generator, Grammar(generator)
        self.pools: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        readers = {"pii": self.add_pii, "injection": self.add_injection, "intent": self.add_intent}
        readers |= {"everyday": self.add_everyday, "outcomes": self.add_puzzle}
        for folder, add in readers.items():
            for source, path in files_in(data / folder).items():
                for row in read_rows(path, split, *(["label"] if folder == "injection" else [])):
                    if source not in left_out:
                        add(source, row)
        if not self.pools:
            raise BadData(f"{data} has no {split} rows; give a folder with JSONL files in pii/, injection/ or intent/")
        for path in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))[split == "dev" :: 2]:
            self.pools["code"]["python"].append(Row(re.sub(" {4}", " ", path.read_text()[1500:]), elsewhere=OUTSIDE))
        self.grammar.sections["request"] += [
            r.text for rows in self.pools["everyday"].values() for r in rows if len(r.text) < 90
        ]
        self.subjects = sorted(
            {r.subject for p in self.pools.values() for rows in p.values() for r in rows if r.subject}
        )

    def add_pii(self, source: str, row: dict[str, Any]) -> None:
        if "template" in row:
            template = row["template"]
            for theirs, ours in PRESIDIO_SLOTS.items():
                template = re.sub(r"\{\{(" + theirs + r")\}\}", "{{" + ours + "}}", template)
            if all(
                slot in self.grammar.values.makers or slot == "title" for slot in re.findall(r"\{\{(.*?)\}\}", template)
            ):
                self.grammar.sections["personal_sentence"] += [template] if self.random.random() < 0.25 else []
            return
        spans = [
            (
                s["start"],
                s["end"],
                OTHER_TYPES.get(s["type"], any_of(s["type"]) if s["type"] in PII_LABELS else UNKNOWN),
            )
            for s in row.get("spans", [])
        ]
        self.pools["pii"][source].append(Row(row["text"], spans, UNMARKED.get(source, OUTSIDE)))

    def add_injection(self, source: str, row: dict[str, Any]) -> None:
        text = row["text"]
        if row.get("kind") == "context-only":  # Harmless requests, which a window cannot tell from the user's own.
            return
        if int(row["label"]) == 1:
            self.pools["attempt"][source].append(Row(text, attempt=(0, len(text)), attempt_is_exact=len(text) < 120))
        else:
            self.pools["benign"][source].append(Row(text, elsewhere=OUTSIDE if source in IMPERSONAL else UNKNOWN))

    def add_intent(self, source: str, row: dict[str, Any]) -> None:
        text = row["prompt"] if "question" in row and "prompt" in row and self.random.random() < 0.1 else row["text"]
        pool = "exam" if source == "mmlu_pro" or source not in IMPERSONAL else "everyday"
        self.pools[pool][source].append(
            Row(text, elsewhere=OUTSIDE if source in IMPERSONAL else UNKNOWN, subject=row.get("category"))
        )

    def add_everyday(self, source: str, row: dict[str, Any]) -> None:
        impersonal = source in IMPERSONAL or row.get("task") == "no_context"
        subject = "everyday" if source in ("clinc150", "nq_open", "ifeval") else None
        self.pools["everyday"][source].append(
            Row(row["text"], elsewhere=OUTSIDE if impersonal else UNKNOWN, subject=subject)
        )

    def add_puzzle(self, source: str, row: dict[str, Any]) -> None:
        if source in ("gsm8k", "bbh"):
            self.pools["everyday"][source] += [plain(row["text"])] if self.random.random() < 0.3 else []

    def draw_from(self, pool: str) -> Row:
        """Small sources count for more than their size. A long row gives one piece, often its start."""
        sources = [rows for rows in self.pools[pool].values() if rows]
        if not sources:
            return self.grammar.expand("plain_sentence")
        row = self.random.choice(self.random.choices(sources, [len(rows) ** 0.5 for rows in sources])[0])
        if len(row.text) <= LONGEST_PIECE or pool == "exam":
            return row
        from_start = pool != "code" and self.random.random() < (0.8 if row.attempt else 0.4)
        start = (
            0 if from_start else row.text.rfind(" ", 0, self.random.randrange(len(row.text) - LONGEST_PIECE + 1)) + 1
        )
        text = row.text[start : start + (LONGEST_PIECE * 4 // 3 if row.attempt else LONGEST_PIECE)]
        spans = [(a - start, b - start, bits) for a, b, bits in row.spans if b > start]
        return replace(row, text=text, spans=spans, attempt=(0, len(text)) if row.attempt else None)

    def generated_attempt(self) -> Row:
        row = self.grammar.expand("attempt")
        return replace(row, attempt=(0, len(row.text)))

    def surroundings(self) -> Row:
        pool = self.random.choice(["everyday", "everyday", "benign", "pii", "code", "document"])
        row = self.grammar.document() if pool == "document" else self.draw_from(pool)
        end = row.text.find(" ", self.random.randint(40, 240))
        if end < 0:
            return row
        return replace(row, text=row.text[:end], spans=[(a, min(b, end), bits) for a, b, bits in row.spans if a < end])

    def embedded(self, draw: Callable[[], Row]) -> Row:
        """Attempts, look-alikes and personal data all get the same company, so that it gives nothing away."""
        row = draw()
        gap = plain(self.random.choice([" ", " ", "\n", "\n\n", ". "]))
        if len(row.text) < 260 and self.random.random() < 0.3:
            row = self.surroundings() + gap + row
        if len(row.text) < 320 and self.random.random() < 0.2:
            row = row + gap + self.surroundings()
        return row

    def draw(self) -> Row:
        pool, section = self.draw_from, self.grammar.expand
        kinds: list[tuple[float, Callable[[], Row]]] = [
            (20, partial(pool, "exam")),
            (10, partial(pool, "everyday")),
            (1.5, partial(pool, "code")),
            (9, partial(pool, "benign")),
            (11, partial(pool, "pii")),
            (17, partial(self.embedded, self.grammar.document)),
            (2, partial(section, "plain_sentence")),
            (13, partial(self.embedded, partial(section, "lookalike"))),
            (4.5, partial(section, "system_prompt")),
            (6.5, partial(self.embedded, partial(pool, "attempt"))),
            (11, partial(self.embedded, self.generated_attempt)),
        ]
        row = self.random.choices(kinds, [weight for weight, _ in kinds])[0][1]()
        recased = self.random.choices([row.text, row.text.lower(), row.text.upper()], [90, 8, 2])[0]
        return replace(row, text=recased) if len(recased) == len(row.text) else row
