"""Links into the manual resolve, and its scenario examples are valid."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "benchmarks/README.md"])
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def read_prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@for_each_page
def test_every_relative_link_resolves(page):
    broken_links = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(f"{path}#{anchor}")
    assert broken_links == []


def test_every_yaml_example_matches_the_scenario_schema():
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/scenario.schema.json").read_text()))
    examples = [text for page in PAGES for text in re.findall(r"(?ms)^```yaml\n(.*?)^```", page.read_text())]
    assert examples
    for text in examples:
        example = YAML(typ="safe").load(text)
        validator.validate({"faults": example} if isinstance(example, list) else example)
