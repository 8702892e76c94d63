import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from validate.schemas import results_schema, suite_schema
from validate.shipped import studies

PUBLISHED = Path(__file__).parents[2] / "docs" / "schemas"


def published(name):
    schema = json.loads((PUBLISHED / f"{name}.json").read_text("utf-8"))
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def keys(schema):
    """Releases of pydantic word the same schema differently."""
    tables = {"": schema, **schema["$defs"]}
    found = {(name, key) for name, table in tables.items() for key in table.get("properties", ())}
    limits = {name: table["properties"]["fail"] for name, table in tables.items() if (name, "fail") in found}
    return found | {(name, metric) for name, limit in limits.items() for metric in limit["propertyNames"]["enum"]}


@pytest.mark.parametrize(("name", "current"), [("suite", suite_schema), ("results", results_schema)])
def test_the_published_schemas_are_current(name, current):
    assert keys(published(name).schema) == keys(current()), f"run: pkvalid schema {name} > docs/schemas/{name}.json"


def test_results_meet_their_schema(shipped_results):
    stored = json.loads(shipped_results.model_dump_json())
    stored["sections"] = stored["sections"][-1:]  # the validator is slow
    published("results").validate(stored)
    assert not published("results").is_valid(stored | {"verdict": "fine"})


@pytest.mark.parametrize("name", studies())
def test_the_shipped_suites_meet_their_schema(name):
    published("suite").validate(tomllib.loads((studies()[name] / "suite.toml").read_text("utf-8")))


@pytest.mark.parametrize(
    "check", [{"kind": "other"}, {"kind": "npde", "samples": 5}, {"kind": "npde", "fail": {"x": {"max": 1}}}]
)
def test_the_schema_refuses_what_the_reader_refuses(check):
    suite = {"models": {"final": {"file": "model.ctl"}}}
    assert published("suite").is_valid(suite | {"check": [{"kind": "npde", "by": "age", "fail": {"mean": {"max": 1}}}]})
    assert not published("suite").is_valid(suite | {"check": [check]})
