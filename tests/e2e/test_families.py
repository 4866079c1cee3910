"""Every family and kind of classifier, against what `transformers` computed for the same tiny checkpoints."""

import json

import numpy as np
import pytest
from harness import ROOT, answers, chat, run
from tiny_models import TEXTS, write_checkpoint

RECORDED = json.loads((ROOT / "tests/e2e/pytorch_families.json").read_text())
MODERN_SEQUENCE, MODERN_TOKEN = RECORDED[8:10]
each_model = pytest.mark.parametrize("recorded", RECORDED, ids=lambda row: row["config"]["architectures"][0])


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("RECKON_CACHE", str(tmp_path / "cache"))


def signal_config(folder, **settings):
    path = folder.parent / "signal.yaml"
    signal = {"name": "mine", "model": folder.name, **settings}
    path.write_text(json.dumps({"classifier": {"encoder": "off"}, "signals": [signal]}))
    return path


def read_signal(folder, text=TEXTS[1], **settings):
    return answers("classify", "--config", signal_config(folder, **settings), texts=[text])[0]["signals"]["mine"]


@each_model
@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-4), ("int8", 0.03)])
def test_embeddings(tmp_path, recorded, precision, tolerance):
    rows = answers("embed", "--model", write_checkpoint(tmp_path, recorded), "--precision", precision, texts=TEXTS)
    np.testing.assert_allclose([row["embedding"] for row in rows], recorded["embeddings"], atol=tolerance)


@each_model
def test_classifiers(tmp_path, recorded):
    reading = read_signal(write_checkpoint(tmp_path / "model", recorded))
    labels = ["O", "X", "Y"]
    if "spans" not in reading:
        [wanted] = recorded["probabilities"]
        assert wanted[labels.index(reading["label"][-1])] == pytest.approx(max(wanted), abs=0.04)
        assert reading["score"] == pytest.approx(max(wanted), abs=0.04)
        return
    start = 0
    for word, wanted in zip(TEXTS[1].split(), recorded["probabilities"][1:-1], strict=True):
        found = [span for span in reading["spans"] if (span["start"], span["end"]) == (start, start + len(word))]
        assert wanted[labels.index(found[0]["label"] if found else "O")] == pytest.approx(max(wanted), abs=0.1)
        assert not found or found[0]["score"] == pytest.approx(max(wanted), abs=0.1)
        start += len(word) + 1


def test_inner_labels_join_a_span_whose_offsets_count_code_points(tmp_path):
    def always_the_last_label(name, values):
        return np.array([0, 0, 99], np.float32) if name == "classifier.bias" else values

    folder = write_checkpoint(tmp_path / "model", MODERN_TOKEN, change=always_the_last_label)
    (folder / "pii_type_mapping.json").write_text('{"label_to_idx": {"O": 0, "B-NAME": 1, "I-NAME": 2}}')
    assert read_signal(folder, "\u200b é 😀 b ") == {"spans": [{"start": 2, "end": 7, "label": "NAME", "score": 1}]}
    assert read_signal(folder, "a " * 20, max_tokens=10) == {
        "truncated": True,
        "spans": [{"start": 0, "end": 15, "label": "NAME", "score": 1}],
    }


@pytest.mark.parametrize("dtype", ["F16", "BF16"])
def test_the_papers_layout_and_half_precision(tmp_path, dtype):
    plain = read_signal(write_checkpoint(tmp_path / "plain", MODERN_SEQUENCE))
    folder = write_checkpoint(tmp_path / "compiled", MODERN_SEQUENCE, dtype, prefix="_orig_mod.")
    (folder / "category_mapping.json").write_text('{"idx_to_category": {"2": "is B-Y", "0": "is O", "1": "is B-X"}}')
    assert read_signal(folder) == {"label": "is " + plain["label"], "score": plain["score"]}


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("model.layers.1.mlp.Wi.weight", lambda values: values[1:], "has shape [159, 64], not [160, 64]"),
        ("model.layers.1.attn.Wo.weight", lambda values: values * np.nan, "holds values that are not finite"),
        ("model.final_norm.weight", lambda values: values * np.inf, "holds values that are not finite"),
    ],
)
def test_a_bad_tensor_is_named(tmp_path, name, spoil, message):
    folder = write_checkpoint(tmp_path / "model", MODERN_SEQUENCE, change=lambda n, v: spoil(v) if n == name else v)
    done = run("classify", "--config", signal_config(folder), "a")
    assert (done.returncode, done.stdout) == (1, "")
    assert f'tensor "{name}" {message}' in done.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id2label": {"0": "only"}}, "has 3 rows, but there are 1 labels"),
        ({"num_hidden_layers": 3}, '"layers.2.attn_norm.weight" is missing'),
        ({"num_attention_heads": 0}, "num_attention_heads must be a number"),
        ({"hidden_activation": "silu"}, 'hidden_activation is "silu"'),
        ({"rope_scaling": {"factor": 2}}, "rope_scaling"),
        ({"model_type": "deberta-v2"}, '"deberta-v2" is not supported'),
    ],
)
def test_an_inconsistent_or_unsupported_config_is_named(tmp_path, change, message):
    recorded = {**MODERN_SEQUENCE, "config": {**MODERN_SEQUENCE["config"], **change}}
    done = run("classify", "--config", signal_config(write_checkpoint(tmp_path / "model", recorded)), "a")
    assert done.returncode == 1
    assert message in done.stderr


def test_changed_weights_do_not_come_from_the_cache(tmp_path):
    def embed(**options):
        return answers("embed", "--model", write_checkpoint(tmp_path / "m", MODERN_SEQUENCE, **options), texts=["a b"])

    before = embed()
    assert list(tmp_path.glob("cache/weights/*"))
    assert embed(change=lambda name, values: -values if "mlp.Wo" in name else values) != before


@pytest.mark.threads
def test_signals_reach_the_audit_log_and_the_metrics(serve, replica, tmp_path):
    folder = write_checkpoint(tmp_path / "model", MODERN_SEQUENCE)
    label = read_signal(folder)["label"]
    (tmp_path / "empty").mkdir()
    signals = [{"name": "mine", "model": str(folder)}, {"name": "broken", "model": str(tmp_path / "empty")}]
    router = serve(replica(), signals=signals)
    assert router.send(chat(TEXTS[1])).status == 200
    assert router.audit(1)[0]["signals"] == {"mine": {"labels": [label]}, "broken": {"skipped": True}}
    assert router.metric("reckon_signal_labels_total", signal="mine", label=label) == 1
    assert router.metric("reckon_signal_skipped_total", signal="broken") == 1
    assert 'the signal "broken" is unavailable' in router.log()
