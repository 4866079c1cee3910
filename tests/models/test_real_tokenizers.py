"""Published tokenizers against the `tokenizers` package. Run by `make test-models`, outside CI."""

import pytest
from harness import ENCODER, answers
from tokenizers import Tokenizer

MODELS = [ENCODER, "answerdotai/ModernBERT-base", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"]


def differences(model, texts, field):
    reference = Tokenizer.from_pretrained(model)
    reference.no_padding()
    reference.no_truncation()
    pairs = zip(texts, answers("tokenize", "--model", model, texts=texts), reference.encode_batch(texts), strict=True)
    wanted = {"ids": lambda theirs: theirs.ids, "offsets": lambda theirs: list(map(list, theirs.offsets))}[field]
    return [text for text, ours, theirs in pairs if ours[field] != wanted(theirs)]


@pytest.mark.parametrize("model", MODELS)
def test_ids_of_real_text(model, texts):
    assert differences(model, texts, "ids") == []


@pytest.mark.parametrize("model", MODELS)
def test_offsets_of_real_text(model, texts):
    assert differences(model, [text for text in texts if text.isascii() and text.isprintable()], "offsets") == []


@pytest.mark.parametrize("model", MODELS)
def test_ids_of_every_character(model):
    planes = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200), 0xF0000, 0x10FFFF]
    texts = [f"a{c}b {c}'s 1{c}\u0334 e\u0301{c}" for c in map(chr, planes)]
    assert [hex(ord(text[1])) for text in differences(model, texts, "ids")] == []
