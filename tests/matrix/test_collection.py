"""Which files `windthrow matrix` and pytest collect as scenarios."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from windthrow.common.errors import InputError
from windthrow.scenario import cells
from windthrow.tools.matrix import cell_selection

CONFIG = {"stack": "ray-2.9", "workload": {"trainer": "xgboost_ray"}}
SCENARIO_YAML = "stack: ray-2.9\nworkload:\n  trainer: xgboost_ray\n"
VALID_FILES = {
    "utf16.yaml": SCENARIO_YAML.encode("utf-16"),
    "indented.yaml": textwrap.indent(SCENARIO_YAML, "  ").encode(),
    "pretty.yaml": json.dumps(CONFIG, indent=2).encode(),
    "compact.yml": json.dumps(CONFIG).encode(),
    "plain.json": json.dumps(CONFIG).encode(),
    "merged.yaml": b"<<: {workload: {trainer: xgboost_ray}}\n",
}
INVALID_FILES = {
    "utf16": (SCENARIO_YAML + "faults: [\n").encode("utf-16"),
    "pretty": json.dumps(CONFIG, indent=2).encode()[:-1],
    "compact": json.dumps(CONFIG).encode()[:-1],
    "tab": f"title: t\n\tx: 1\n{SCENARIO_YAML}".encode(),
    "latin": f"title: caf\xe9\n{SCENARIO_YAML}".encode("latin-1"),
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def select_file_names():
    return {
        cell.path.name for cell in cell_selection.select_cells([Path("scenarios")], cells.Overrides(), (), (), print)
    }


def run_pytest(*arguments):
    argv = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "-q", *arguments]
    return subprocess.run(argv, capture_output=True, text=True)


def collect_files(*arguments):
    result = run_pytest("--collect-only", *arguments)
    assert result.returncode == 0, result.stdout
    return {line.partition("::")[0] for line in result.stdout.splitlines() if "::" in line}


def test_matrix_and_pytest_collect_every_loadable_file():
    for name, content in VALID_FILES.items():
        write_file(f"scenarios/{name}", content)
        assert cells.load_cells(Path("scenarios", name))
    write_file("scenarios/run.json", "{}")
    assert select_file_names() == set(VALID_FILES)
    assert collect_files("scenarios") == {f"scenarios/{name}" for name in VALID_FILES}


@pytest.mark.parametrize("variant", INVALID_FILES)
def test_invalid_scenario_is_reported_in_any_encoding(variant):
    write_file("scenarios/good.yaml", SCENARIO_YAML)
    write_file("scenarios/broken.yaml", INVALID_FILES[variant])
    with pytest.raises(InputError, match=r"broken\.yaml:\d"):
        select_file_names()


@pytest.mark.parametrize("arguments", [(), ("tests", "src")])
def test_yaml_fixtures_of_unrelated_suite_are_not_collected(arguments):
    write_file("tests/test_mine.py", "def test(): pass\n")
    write_file("tests/job.yaml", "workload: {script: of-another-tool.sh}\n")
    write_file("tests/baseline.toml", "learning_rate = 0.1\n")
    for directory in ("tests/scenarios", "src"):
        write_file(f"{directory}/valid.yaml", SCENARIO_YAML)
    assert collect_files(*arguments) == {"tests/test_mine.py"}


@pytest.mark.parametrize(
    ("file", "arguments"),
    [
        ("scenarios/s.yaml", ("tests", "scenarios")),
        ("faults/deep/s.yaml", ("faults",)),
        ("tests/s.yaml", ("tests/s.yaml::default",)),
        ("tests/s.yaml", ("-m", "windthrow")),
        ("accepted/s.yaml", ()),
    ],
)
def test_requested_or_baselined_scenarios_are_collected(file, arguments):
    write_file("tests/test_mine.py", "def test(): pass\n")
    write_file("accepted/baseline.toml", "format = 1\n[cells]\n")
    write_file(file, SCENARIO_YAML)
    assert file in collect_files(*arguments)
