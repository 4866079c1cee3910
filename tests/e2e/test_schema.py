"""The JSON Schema against the program's own reader, which lists what it allows whenever it refuses something."""

import copy
import json
import re

import jsonschema
import pytest
import yaml
from harness import ROOT, SECRET
from test_docs import check_offline, configurations

SCHEMA = json.loads((ROOT / "docs/configuration.schema.json").read_text())
NONSENSE = "zzzzzzzzzzzz"  # Near to no name, so the reader lists them all.
# An item of each list, and each object that needs some keys, so that the reader gets as far as any other key.
BASE = {
    "admin": {"tokens": [{"name": "n", "token": "t", "scope": "read"}]},
    "models": [{"name": "m", "replicas": ["http://127.0.0.1:1"]}],
    "categories": [{"name": "c", "examples": ["e"]}],
    "signals": [{"name": "s", "model": "m"}],
    "rules": [{"name": "r", "then": {"reasoning": "never"}}],
    "families": [{"name": "f", "off": {"effort": "low"}, "tiers": [{"effort": "medium"}], "on": {"effort": "high"}}],
    "servers": [{"name": "s"}],
    "guards": {"pii": {"patterns": [{"type": "T", "regex": "r"}]}},
    "secret": SECRET,
    "tenants": [{"name": "t", "limits": {"budget": {"tokens": 1}}}],
    "identity": {"jwt": {"jwks": "j", "issuer": "i", "audience": "a"}, "proxy": {"header": "h", "from": "::1"}},
    "prompts": [{"name": name, "versions": {"v1": "text"}, "current": "v1"} for name in ("unused", "p")],
    "rollouts": [{"name": "r", "weight": 0.5, "prompt": "p", "version": "v1"}],
    "valkey": {"address": "127.0.0.1:1"},
}
# Their choices come from the rest of the file.
NAMES = {"models.0.family", "models.0.server", "prompts.0.current", "rollouts.0.prompt", "rollouts.0.version"}


def forms(schema, path=()):
    """Each place of a configuration, with each form that a value may take there."""
    kind = schema.get("$ref", "").rpartition("/")[2]
    if kind in ("switch", "language"):
        yield from forms(SCHEMA["$defs"][kind], path)
    elif "anyOf" in schema:
        for choice in schema["anyOf"]:
            yield from forms(choice, path)
    elif "items" in schema:
        yield from forms(schema["items"], (*path, 0))
    elif isinstance(schema.get("additionalProperties"), dict):
        yield from forms(schema["additionalProperties"], (*path, "person"))
    else:
        yield path, kind or next(word for word in ("properties", "enum", "const") if word in schema), schema
        for key, inner in schema.get("properties", {}).items():
            yield from forms(inner, (*path, key))


def name_of(path):
    return ".".join(map(str, path))


def each(*kinds):
    cases = [pytest.param(path, form, id=name_of(path)) for path, kind, form in forms(SCHEMA) if kind in kinds]
    assert cases
    return pytest.mark.parametrize(("path", "form"), cases)


def with_value(path, value):
    config = place = copy.deepcopy(BASE)
    if path[:2] == ("rollouts", 0) and path[2] in ("pool", "policy"):
        del config["rollouts"][0]["prompt"]
    for key, following in zip(path, path[1:], strict=False):
        place = place[key] if key == 0 else place.setdefault(key, [None] if following == 0 else {})
    place[path[-1]] = value
    return config


@pytest.fixture
def complaint(tmp_path):
    return lambda path, value: check_offline(json.dumps(with_value(path, value)), tmp_path).stderr


def listed(message):
    assert "one of: " in message, message
    return set(re.search("one of: (.*)", message)[1].split(", "))


def test_the_schema_is_one_and_takes_the_base(tmp_path):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    jsonschema.validate(BASE, SCHEMA)
    done = check_offline(json.dumps(BASE), tmp_path)
    assert done.returncode == 0, done.stderr


@each("properties")
def test_an_object_has_the_readers_keys(path, form, complaint):
    assert listed(complaint((*path, NONSENSE), 1)) == set(form["properties"])
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(with_value((*path, NONSENSE), 1))
    for key in form.get("required", []):
        assert "error" in complaint((*path, key), None), key


@each("enum")
def test_a_choice_has_the_readers_names(path, form, complaint):
    assert listed(complaint(path, NONSENSE)) - {"true", "false"} == set(form["enum"]) - {True, False}


@each("integer", "number")
def test_a_number_has_the_readers_range(path, form, complaint):
    if path == ("version",):
        assert f"up to version {form['maximum']}\n" in complaint(path, form["maximum"] + 1)
        return
    whole, least, most = re.search(r"write a (whole )?number from (\S+) to (\S+)", complaint(path, -1)).groups()
    assert (bool(whole), float(least), float(most)) == ("integer" in form["$ref"], form["minimum"], form["maximum"])


@each("flag", "time", "size", "text", "texts")
def test_any_other_value_is_of_the_readers_kind(path, form, complaint):
    signs = {"flag": "one of: on, off, true", "time": "write a time", "size": "write a size", "other": "cannot be used"}
    message = complaint(path, NONSENSE)
    found = next((kind for kind, sign in signs.items() if sign in message), "text")
    assert found == form["$ref"].rpartition("/")[2].rstrip("s"), message
    assert found != "text" or ("is not one of" in message) == (name_of(path) in NAMES), message


def keys(schema, name=""):
    for form in (schema, *schema.get("anyOf", [])):
        for key, inner in form.get("items", form).get("properties", {}).items():
            own = f"{name}{'[]' if 'items' in form else ''}.{key}".lstrip(".")
            yield from [] if "properties" in inner else [(own, inner)]
            yield from keys(inner, own)


def test_the_reference_has_each_key_with_the_schemas_default():
    rows = dict(re.findall(r"^\| `(\S+)` \|(.*?)\|", (ROOT / "docs/configuration.md").read_text(), re.M))
    assert set(rows) == {name for name, _ in keys(SCHEMA)}
    for name, form in keys(SCHEMA):
        assert form["description"]
        if "default" in form:
            assert yaml.safe_load(rows[name].strip(" `")) == form["default"], name


class Loader(yaml.SafeLoader):
    """Leaves `on` and `off` as words, as YAML 1.2 does."""


Loader.add_constructor(
    "tag:yaml.org,2002:bool", lambda _, node: {"true": True, "false": False}.get(node.value, node.value)
)


@pytest.mark.parametrize("text", configurations())
def test_the_manuals_examples_fit_the_schema(text):
    errors = jsonschema.Draft202012Validator(SCHEMA).iter_errors(yaml.load(text, Loader))
    assert [f"{error.json_path}: {error.message}" for error in errors] == []
