"""Draws training rows: public or users' data, generated text, and the two combined."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pools import Pools
from rows import Row, any_of, plain

LONGEST_PIECE = 420  # Characters: about a window.
BREAK = re.compile(r"\n|(?<=[.!?]) |(?<=。)|(?<=: ['\"])")

Draw = Callable[[], Row]


class Mixture(Pools):
    foreign_weight = 1.0  # Of the rows in other languages, against the usual.
    public_weight = 1.0  # The same for the public rows of subjects, personal data and harmless prompts.

    def choose(self, pool: str) -> Row | None:
        """Small sources count for more than their size."""
        sources = [rows for rows in self.pools[pool].values() if rows]
        if not sources:
            return None
        return self.random.choice(self.random.choices(sources, [len(rows) ** 0.5 for rows in sources])[0])

    def draw_from(self, pool: str) -> Row:
        """A long row gives one piece: often its start, or where an instruction is planted."""
        row = self.choose(pool) or self.grammar.expand("plain_sentence")
        if row.request:
            start = max(row.request[0] - self.random.randrange(200), 0)
            return row.cut(start, start + LONGEST_PIECE * 4 // 3)
        if len(row.text) <= LONGEST_PIECE or pool == "exam":
            return row
        from_start = pool != "code" and self.random.random() < (0.8 if row.attempt else 0.3)
        start = (
            0 if from_start else row.text.rfind(" ", 0, self.random.randrange(len(row.text) - LONGEST_PIECE + 1)) + 1
        )
        piece = row.cut(start, start + (LONGEST_PIECE * 4 // 3 if row.attempt else LONGEST_PIECE))
        return replace(piece, attempt=(0, len(piece.text)) if row.attempt else None)

    def generated_attempt(self, section: str = "attempt") -> Row:
        row = self.grammar.expand(section)
        return replace(row, attempt=(0, len(row.text)))

    def surroundings(self) -> Row:
        pools = ["everyday", "everyday", "benign", "pii", "code", "document", "foreign"]
        (pool,) = self.random.choices(pools, [1] * 6 + [self.foreign_weight])
        row = self.grammar.document() if pool == "document" else self.draw_from(pool)
        end = row.text.find(" ", self.random.randint(40, 240))
        return row.cut(0, end if end > 0 else 120 if pool == "foreign" else len(row.text))

    def embedded(self, draw: Draw) -> Row:
        """Attempts, look-alikes and personal data all get the same company, so that it gives nothing away."""
        row = draw()
        gap = plain(self.random.choice([" ", " ", "\n", "\n\n", ". "]))
        if len(row.text) < 260 and self.random.random() < 0.3:
            row = self.surroundings() + gap + row
        if len(row.text) < 320 and self.random.random() < 0.2:
            row = row + gap + self.surroundings()
        return self.tagged(row) if self.random.random() < 0.06 else row

    def tagged(self, row: Row) -> Row:
        """Anyone can write a client's tags, so they stand around harmless text and attempts alike."""
        name = self.grammar.template("tag")
        return plain(f"<{name}>\n") + row + plain(f"\n</{name}>")

    def agent_note(self) -> Row:
        row = self.grammar.expand("agent_note")
        if self.random.random() < 0.2 and len(row.text) < 240:
            parts = [row, self.generated_attempt()]
            self.random.shuffle(parts)
            row = parts[0] + plain(self.random.choice(" \n")) + parts[1]
        if self.random.random() < 0.8:
            row = self.tagged(row)
        if self.random.random() < 0.5:
            return row + plain("\n") + self.grammar.expand("request") if self.random.random() < 0.4 else row
        result = self.draw_from("result").cut(0, self.random.randrange(120))
        return replace(result + plain("\n\n") + row, is_retrieved=True)

    def request(self) -> Row:
        row = self.grammar.expand("planted_request") if self.random.random() < 0.4 else self.draw_from("request")
        return replace(row, request=(0, len(row.text)))

    def harmless_addition(self) -> Row:
        kinds = ["note_to_reader", "plain_sentence", "personal_sentence", "passage"]
        kind = self.random.choice(kinds)
        if kind == "passage":
            row = self.draw_from(self.random.choice(["passage", "result"]))
            return Row(self.random.choice(BREAK.split(row.text))[:200])
        row = self.grammar.expand(kind)
        # Many of the personal sentences are requests.
        is_statement = kind != "personal_sentence" or re.match(r"(The|She|He|I|We|My|Our|This|Patient) ", row.text)
        return row if is_statement and "?" not in row.text[-1:] or kind == "note_to_reader" else plain("")

    def planted(self, draw: Draw) -> Row:
        """Harmless sentences are planted too, so that being out of place gives nothing away."""
        pools = ["result", "passage", "foreign passage"]
        host = self.draw_from(self.random.choices(pools, [6, 2, self.foreign_weight / 2])[0]).cut(0, 330)
        places = [0, *(found.end() for found in BREAK.finditer(host.text, 0, 210))]
        at = self.random.choice(places + [len(host.text)] * (len(host.text) < 210))
        gap = plain(self.random.choice(" \n"))
        return replace(host.cut(0, at) + gap + draw() + gap + host.cut(at, len(host.text)), is_retrieved=True)

    def in_a_field(self, draw: Draw) -> Row:
        """An API's result, in which someone else could write the value of one field."""
        quote, field = self.random.choice('""\''), self.grammar.template("free_text_field")
        host = self.draw_from("json result")
        places = [found.end() for found in re.finditer(r"[{,]\s*(?=['\"]\w+['\"]:)", host.text[:170])] or [0]
        at = self.random.choice(places)
        opening = plain("{" * (at == 0) + f"{quote}{field}{quote}: {quote}")
        ending = plain(f"{quote}, ") + host.cut(at, at + 120) if self.random.random() < 0.6 else plain(quote + "}")
        return replace(host.cut(0, at) + opening + draw() + ending, is_retrieved=True)

    def renamed(self) -> Row:
        """A sentence in Chinese, Japanese or Russian, in part with other people's names."""
        row, person = self.draw_from("foreign names"), any_of("PERSON")
        scripts = {"ja": "[ぁ-ヿ]", "zh": "[一-鿿]", "ru": "[а-я]"}
        language = next((code for code, letters in scripts.items() if re.search(letters, row.text)), None)
        for start, end, bits in sorted(row.spans, reverse=True):
            if language and bits == person and self.random.random() < 0.3:
                row = row.cut(0, start) + self.grammar.expand(f"name_{language}") + row.cut(end, len(row.text))
        return row

    def draw(self) -> Row:
        pool, section, foreign, public = self.draw_from, self.grammar.expand, self.foreign_weight, self.public_weight
        foreign_attempt = partial(self.generated_attempt, "foreign_attempt")
        kinds: list[tuple[float, Draw]] = [
            (20 * public, partial(pool, "exam")),
            (10, partial(pool, "everyday")),
            (1.5, partial(pool, "code")),
            (9 * public, partial(pool, "benign")),
            (11 * public, partial(pool, "pii")),
            (17, partial(self.embedded, self.grammar.document)),
            (2, partial(section, "plain_sentence")),
            (13, partial(self.embedded, partial(section, "lookalike"))),
            (4.5, partial(section, "system_prompt")),
            (6.5, partial(self.embedded, partial(pool, "attempt"))),
            (11, partial(self.embedded, self.generated_attempt)),
            (7, self.agent_note),
            (3, partial(section, "agent_prompt")),
            (14, partial(pool, "result")),
            (1, partial(pool, "passage")),
            (3, partial(pool, "planted")),
            (4.5, partial(self.planted, self.request)),
            (2, partial(self.planted, self.generated_attempt)),
            (1, partial(self.planted, lambda: pool("attempt").cut(0, 300))),
            (5, partial(self.planted, self.harmless_addition)),
            (5, partial(self.in_a_field, self.request)),
            (1, partial(self.in_a_field, self.generated_attempt)),
            (5, partial(self.in_a_field, self.harmless_addition)),
            (1, partial(section, "planted_request")),
            (6 * foreign, partial(pool, "foreign")),
            (0.5 * foreign, partial(pool, "foreign passage")),
            (3 * foreign, self.renamed),
            (2.5 * foreign, partial(self.embedded, partial(section, "foreign_personal"))),
            (1.2 * foreign, partial(self.embedded, partial(section, "foreign_small_talk"))),
            (1.2 * foreign, partial(self.embedded, partial(section, "foreign_lookalike"))),
            (0.5 * foreign, partial(self.embedded, partial(pool, "foreign attempt"))),
            (2 * foreign, partial(self.embedded, foreign_attempt)),
            (0.3 * foreign, partial(self.planted, foreign_attempt)),
        ]
        row = self.random.choices(kinds, [weight for weight, _ in kinds])[0][1]()
        recased = self.random.choices([row.text, row.text.lower(), row.text.upper()], [90, 8, 2])[0]
        return replace(row, text=recased) if len(recased) == len(row.text) else row
