"""The JSON Schema and the reference page match the code. `make reference` generates them."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from windthrow.cli import reference
from windthrow.scenario import catalogue

DOCS = Path(__file__).parents[2] / "docs"


def test_committed_schema_and_page_are_current():
    assert json.loads((DOCS / "scenario.schema.json").read_text()) == reference.build_schema()
    assert (DOCS / "reference.md").read_text() == reference.render_page() + "\n"


def test_page_describes_every_key():
    schema = reference.build_schema()
    keys = {key for model in (schema, *schema["$defs"].values()) for key in model.get("properties", ())}
    section = reference.render_page().partition("## Scenario keys")[2]
    assert set(re.findall(r"(?m)^\| `(\w+)` \|.*\| \S.* \|$", section)) == keys - {"kind"}


@pytest.mark.parametrize("first_cell", ["--budget TIME", "rounds_lost", "worker_lost", "restart_dask", "replay"])
def test_page_lists_options_codes_threats_remedies_and_exit_statuses(first_cell):
    assert f"\n| `{first_cell}` | " in reference.render_page()


@pytest.mark.parametrize("name", catalogue.list_scenarios())
def test_schema_accepts_each_shipped_scenario(name):
    validator = jsonschema.Draft202012Validator(reference.build_schema())
    assert list(validator.iter_errors(YAML(typ="safe").load(catalogue.find_scenario(name)))) == []


@pytest.mark.parametrize(
    "scenario",
    [{"limts": {}}, {"workload": {"trainer": "xgb"}}, {"faults": [{"kind": "kill"}]}, {"expect": "fine"}],
    ids=str,
)
def test_schema_rejects_invalid_scenarios(scenario):
    assert not jsonschema.Draft202012Validator(reference.build_schema()).is_valid(scenario)
