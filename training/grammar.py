"""Expands the templates of text/ into labelled rows."""

import random
import re
from pathlib import Path

from rows import Row, plain
from values import Values

CHOICE = re.compile("«([^«»]*)»")
SLOT = re.compile(r"\{\{(\w+)\}\}")


class Grammar:
    def __init__(self, generator: random.Random) -> None:
        self.random = generator
        self.values = Values(generator)
        self.sections: dict[str, list[str]] = {"request": ["What is the tallest mountain?"]}
        for path in sorted((Path(__file__).parent / "text").glob("*.txt")):
            lines: list[str] = []
            for line in path.read_text().splitlines():
                if re.fullmatch(r"\[\w+\]", line):
                    lines = self.sections.setdefault(line[1:-1], [])
                elif line and not line.startswith("# "):
                    lines.append(line)

    def template(self, section: str) -> str:
        """A line of the section with its choices made. ¦ stands for a bar that is not a choice."""
        line = self.random.choice(self.sections[section])
        line = CHOICE.sub(lambda choices: self.random.choice(choices[1].split("|")), line)
        return re.sub("  +", " ", line).replace("\\n", "\n").replace("¦", "|")

    def fill(self, template: str) -> Row:
        row = plain("")
        for i, part in enumerate(SLOT.split(template)):
            row += plain(part) if i % 2 == 0 else self.expand(part)
        return row

    def expand(self, name: str) -> Row:
        if name == "request":  # Other people's text, which is not a template.
            return Row(self.random.choice(self.sections[name]))
        return self.fill(self.template(name)) if name in self.sections else self.values.make(name)

    def record(self) -> Row:
        """A few fields as a form, a table, markup or code."""
        pick = self.random.choice
        names, values = zip(
            *(self.template("field").split(" = ") for _ in range(self.random.randint(2, 6))), strict=True
        )
        keys = [
            pick([name.lower().replace(" ", "_"), name[0].lower() + name.title().replace(" ", "")[1:]])
            for name in names
        ]
        if self.random.random() < 0.2:
            head, between, tail = pick([("", ",", ""), ("| ", " | ", " |"), ("", "\t", ""), ("", ";", "")])
            lines = [pick([list(names), keys]), values[:], values[:]]
            return self.fill("\n".join(head + between.join(line) + tail for line in lines))
        if self.random.random() < 0.05:
            return self.fill(f"INSERT INTO records ({', '.join(keys)}) VALUES ('" + "', '".join(values) + "');")
        layouts = [
            "N: V\n",
            "N: V\n",
            "**N:** V\n",
            "- **N**: V\n",
            "- N: V\n",
            "| N | V |\n",
            "N: V, ",
            "N V\n",
            "N:\nV\n\n",
        ]
        layouts += [
            '"K": "V", ',
            '  "K": "V",\n',
            "K: V\n",
            "<K>V</K>",
            "K=V ",
            "K = 'V'\n",
            "<tr><th>K</th><td>V</td></tr>",
        ]
        layout = pick(layouts)
        parts = [{"N": name, "K": key, "V": value} for name, key, value in zip(names, keys, values, strict=True)]
        return self.fill("".join(part.get(c, c) for part in parts for c in layout))

    def document(self) -> Row:
        row = plain("")
        for _ in range(self.random.choice([1, 1, 2, 3, 4])):
            kind = self.random.choices(["personal_sentence", "plain_sentence", "record"], [6, 2, 2])[0]
            row += (self.record() if kind == "record" else self.expand(kind)) + plain(
                self.random.choice(["\n", " ", " ", "\n\n"])
            )
        return row
