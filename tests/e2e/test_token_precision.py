"""Token classifiers run in f32, because int8's rounding changes the label of a token that is a near tie."""

import json

import pytest
from harness import ROOT, answers
from tiny_models import TEXTS, write_checkpoint

RECORDED = json.loads((ROOT / "tests/e2e/pytorch_families.json").read_text())
TOKEN_CLASSIFIERS = [row for row in RECORDED if row["config"]["architectures"][0].endswith("TokenClassification")]


@pytest.mark.parametrize("named", [True, False], ids=["known by its architecture", "known by its labels"])
@pytest.mark.parametrize("recorded", TOKEN_CLASSIFIERS, ids=lambda row: row["config"]["model_type"])
def test_spans_have_the_scores_that_transformers_gives(tmp_path, recorded, named):
    config = {key: value for key, value in recorded["config"].items() if named or key != "architectures"}
    folder = write_checkpoint(tmp_path / "model", {**recorded, "config": config})
    (folder / "label_mapping.json").write_text('{"label_to_idx": {"B-W": 0, "B-X": 1, "B-Y": 2}}')
    settings = {"classifier": {"encoder": "off"}, "signals": [{"name": "s", "model": str(folder)}]}
    (tmp_path / "c.yaml").write_text(json.dumps(settings))
    [row] = answers("classify", "--config", tmp_path / "c.yaml", texts=[TEXTS[1]], env={"RECKON_CACHE": str(tmp_path)})
    spans, wanted = row["signals"]["s"]["spans"], recorded["probabilities"][1:-1]
    assert [span["label"] for span in spans] == ["WXY"[token.index(max(token))] for token in wanted]
    assert [span["score"] for span in spans] == pytest.approx([max(token) for token in wanted], abs=2e-4)
