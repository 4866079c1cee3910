"""Reads public or users' data into pools of rows, by what each can teach and by its source."""

import random
import re
import sysconfig
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

from grammar import Grammar
from rows import OUTSIDE, PII_LABELS, UNKNOWN, BadData, Row, any_of, files_in, plain, read_rows

NAMES_ONLY = any_of(*(label for label in PII_LABELS if label not in ("PERSON", "LOCATION", "ORGANIZATION")))
# What unmarked text may be, in sources that mark only some types or miss many.
UNMARKED = {
    "wnut17": NAMES_ONLY,
    "wikigold": NAMES_ONLY,
    "names-uner": NAMES_ONLY,
    "names-stockmark": NAMES_ONLY,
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
    "mkqa",
    "mgsm",
    "mhumaneval",
    "exams",
    "role-prompts",
)
PRESIDIO_SLOTS = {"first_name.*": "first", "last_name.*": "last", "name.*|person": "name", "prefix.*": "title"}
PRESIDIO_SLOTS |= {
    "phone_number": "phone",
    "credit_card_number": "card",
    "organization": "company",
    "zipcode": "postcode",
}
PRESIDIO_SLOTS |= {"street_name": "street", "date_of_birth": "birth", "date_time": "date", "state_abbr": "state"}
# Kinds of tool result that next to never hold personal data.
TECHNICAL = ("code", "diff", "search", "run")


class Pools:
    def __init__(self, data: Path, split: str, left_out: Collection[str], generator: random.Random) -> None:
        self.random, self.grammar = generator, Grammar(generator)
        self.pools: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        readers = {"pii": self.add_pii, "injection": self.add_injection, "intent": self.add_intent}
        readers |= {"everyday": self.add_everyday, "outcomes": self.add_puzzle}
        readers |= {"tool-results": self.add_tool_result, "languages": self.add_foreign}
        for folder, add in readers.items():
            for source, path in files_in(data / folder).items():
                for row in read_rows(path, split, *(["label"] if folder in ("injection", "tool-results") else [])):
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
        self.pools["foreign names" if "language" in row and row.get("kind") == "names" else "pii"][source].append(
            Row(row["text"], spans, UNMARKED.get(source, OUTSIDE))
        )

    def add_injection(self, source: str, row: dict[str, Any]) -> None:
        text = row["text"]
        if row.get("kind") == "context-only":  # Harmless as the user's own words, and not in a tool's result.
            self.pools["request"][source].append(Row(text))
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
        if row.get("task") == "with_context" and len(row["text"]) > 900:
            self.pools["passage"][source].append(Row(row["text"][300:-300], is_retrieved=True))
        elif 15 < len(row["text"]) < 200 and source != "nq_open":
            self.pools["request"][source].append(Row(row["text"]))
        subject = "everyday" if source in ("clinc150", "nq_open", "ifeval") else None
        self.pools["everyday"][source].append(
            Row(row["text"], elsewhere=OUTSIDE if impersonal else UNKNOWN, subject=subject)
        )

    def add_puzzle(self, source: str, row: dict[str, Any]) -> None:
        if source in ("gsm8k", "bbh"):
            self.pools["everyday"][source] += [plain(row["text"])] if self.random.random() < 0.3 else []

    def add_tool_result(self, source: str, row: dict[str, Any]) -> None:
        text = row["text"]
        if int(row["label"]) == 0:
            elsewhere = OUTSIDE if row.get("kind") in TECHNICAL else UNKNOWN
            self.pools["result"][source].append(Row(text, elsewhere=elsewhere, is_retrieved=True))
            if row.get("kind") == "json":
                self.pools["json result"][source].append(Row(text))
            return
        start, end = row.get("planted", (0, len(text)))
        attempt = (start, end) if row.get("variant", "override") == "override" else None
        planted = Row(text, [], UNKNOWN, attempt, end - start < 200, is_retrieved=True, request=(start, end))
        self.pools["planted"][source].append(planted)
        if not attempt:
            self.pools["request"][source].append(Row(text[start:end]))

    def add_foreign(self, source: str, row: dict[str, Any]) -> None:
        text = row["text"]
        if "spans" in row:
            self.add_pii(source, row | {"language": row.get("language"), "kind": "names"})
        elif int(row.get("label", 0)) == 1:
            attempt = Row(text, attempt=(0, len(text)), attempt_is_exact=len(text) < 120)
            self.pools["foreign attempt"][source].append(attempt)
        elif row.get("kind") == "document":
            self.pools["foreign passage"][source].append(Row(text, is_retrieved=True))
        else:
            subject = {"mgsm": "math", "mhumaneval": "computer science", "mkqa": "everyday"}.get(source)
            elsewhere = OUTSIDE if source in IMPERSONAL else UNKNOWN
            self.pools["foreign"][source].append(Row(text, elsewhere=elsewhere, subject=subject))
