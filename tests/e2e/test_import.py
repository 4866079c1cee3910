"""`reckon import`, whose output must itself be a configuration that Reckon takes."""

import pytest
import yaml
from harness import run

LITELLM = """
common: &local {api_key: os.environ/FLEET_KEY, input_cost_per_token: 1e-7, output_cost_per_token: 0.0000004}
model_list:
  - model_name: house
    litellm_params: {<<: *local, model: hosted_vllm/Qwen/Qwen3-32B, api_base: "http://10.0.0.1:8000/v1", rpm: 9}
  - model_name: house
    litellm_params: {<<: *local, model: openai/Qwen/Qwen3-32B, api_base: "http://10.0.0.2:8000/v1"}
  - model_name: spare
    litellm_params: {model: anthropic/claude-sonnet-4-6}
  - model_name: cloud
    litellm_params: {model: bedrock/some-model, aws_secret_access_key: hunter2}
router_settings:
  fallbacks: [{house: [spare, cloud]}]
  model_group_alias: {gpt-4o: house}
  num_retries: 1
litellm_settings: {success_callback: [langfuse]}
general_settings: {master_key: sk-hunter2}
"""

SEMANTIC_ROUTER = """
default_model: small
vllm_endpoints:
  - {name: one, address: 10.0.0.1, port: 8000}
  - {name: two, address: 10.0.0.2, port: 8000, weight: 2}
model_config:
  Qwen/Qwen3-32B: {reasoning_family: qwen3, preferred_endpoints: [one], pricing: {prompt_per_1m: 0.07}}
  small: {preferred_endpoints: [two]}
prompt_guard: {enabled: true}
semantic_cache: {enabled: true}
"""
SCORES = """
categories:
  - name: computer_science
    system_prompt: "Write ${code}."
    model_scores: [{model: small, score: 0.1}, {model: Qwen/Qwen3-32B, score: 0.9, use_reasoning: true}]
  - {name: astrology, model_scores: [{model: small, score: 1}]}
"""
DECISIONS = """
categories: [{name: code, mmlu_categories: [computer science]}]
keyword_rules: [{name: urgent, operator: OR, keywords: [asap]}]
decisions:
  - name: hurry
    priority: 1
    rules: {operator: OR, conditions: [{type: keyword, name: urgent}]}
    modelRefs: [{model: small, use_reasoning: false}]
  - name: computer_science
    priority: 9
    rules: {operator: AND, conditions: [{type: domain, name: code}]}
    modelRefs: [{model: Qwen/Qwen3-32B, use_reasoning: true}]
    plugins: [{type: system_prompt, configuration: {system_prompt: "Write ${code}."}}]
  - {name: astrology, rules: {conditions: [{type: embedding, name: stars}]}}
"""


def imported(folder, text):
    (folder / "theirs.yaml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    done = run("import", folder / "theirs.yaml")
    assert done.returncode == 0, done.stderr
    (folder / "reckon.yaml").write_text(done.stdout)
    checked = run(
        "check", "--offline", "--config", folder / "reckon.yaml", env={"FLEET_KEY": "k", "ANTHROPIC_API_KEY": "k"}
    )
    assert checked.returncode == 0, checked.stderr
    return yaml.safe_load(done.stdout), done.stderr


def test_litellms_groups_become_models_with_aliases(tmp_path):
    config, notes = imported(tmp_path, LITELLM)
    own, hosted = config["models"]
    assert own == {
        "name": "Qwen/Qwen3-32B",
        "replicas": ["http://10.0.0.1:8000/v1", "http://10.0.0.2:8000/v1"],
        "api_key": "${FLEET_KEY}",
        "cost": {"input": 0.1, "output": 0.4},
        "aliases": ["house", "gpt-4o"],
        "fallback": "claude-sonnet-4-6",
    }
    assert (hosted["apis"], hosted["api_key"]) == (["messages"], "${ANTHROPIC_API_KEY}")
    assert (config["retries"], config["tenants"][0]["api_keys"]) == ({"attempts": 2}, ["sk-hunter2"])
    for left_out in ["rpm", "bedrock", "fallbacks[0].house[1]", "litellm_settings"]:
        assert left_out in notes
    assert "hunter2" not in notes
    assert "num_retries" not in notes


@pytest.mark.parametrize("routes", [SCORES, DECISIONS], ids=["scores", "decisions"])
def test_the_semantic_routers_routes_become_rules(tmp_path, routes):
    config, notes = imported(tmp_path, SEMANTIC_ROUTER + routes)
    assert config["models"] == [
        {"name": "small", "replicas": ["http://10.0.0.2:8000"]},
        {"name": "Qwen/Qwen3-32B", "replicas": ["http://10.0.0.1:8000"], "family": "qwen3", "cost": {"input": 0.07}},
    ]
    then = {"model": "Qwen/Qwen3-32B", "reasoning": "always", "system_prompt": "Write $${code}."}
    first, *others = config["rules"]
    assert first == {"name": "computer_science", "when": {"subject": ["computer_science"]}, "then": then}
    assert [rule["when"] for rule in others] == [{"keywords": ["asap"]}] * (routes == DECISIONS)
    assert config["guards"] == {"injection": "block"}
    for left_out in ["astrology", "semantic_cache", "weight"]:
        assert left_out in notes


@pytest.mark.parametrize("text", ["", "models: []", "- a list", "model_list: [{", "model_list: [a name]"])
def test_another_file_is_refused(text):
    done = run("import", "-", stdin=text)
    assert (done.returncode, done.stdout, "fix:" in done.stderr) == (1, "", True)
