"""Expansion of a scenario file to cells."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.common.values import format_duration, parse_duration, parse_size
from windthrow.scenario import catalogue, cells
from windthrow.scenario.spec import Spec

MATRIX_YAML = """
    workload: {trainer: xgboost_ray, rounds: 10, restarts: 1, params: {eta: 0.1, max_depth: 3}}
    tags: [a, b]
    expect: {verdict: failed, contains: x}
    cases:
      plain:
      other:
        workload: {params: {eta: 0.5}, restarts: null}
        tags: [c]
        expect: passed
      fixed:
        workload: {rounds: 99}
    axes:
      workload.rounds: [20, 30]
      packages.xgboost: [2.0.3, 2.10]
    exclude:
      - {case: other, packages.xgboost: 2.10}
"""


def test_cases_expand_only_over_axes_they_do_not_set(load_scenario):
    assert [cell.name for cell in load_scenario(MATRIX_YAML)] == [
        "plain[workload.rounds=20,packages.xgboost=2.0.3]",
        "plain[workload.rounds=20,packages.xgboost=2.10]",
        "plain[workload.rounds=30,packages.xgboost=2.0.3]",
        "plain[workload.rounds=30,packages.xgboost=2.10]",
        "other[workload.rounds=20,packages.xgboost=2.0.3]",
        "other[workload.rounds=30,packages.xgboost=2.0.3]",
        "fixed[packages.xgboost=2.0.3]",
        "fixed[packages.xgboost=2.10]",
    ]


def test_maps_merge_and_lists_and_expect_are_replaced(load_scenario):
    _, other_spec, fixed_spec = (cell.spec for cell in cells.select_first_per_case(load_scenario(MATRIX_YAML)))
    assert (other_spec.workload.params, other_spec.workload.rounds, other_spec.workload.restarts) == (
        {"eta": 0.5, "max_depth": 3},
        20,
        0,
    )
    assert (other_spec.tags, other_spec.expect.verdict, other_spec.expect.contains) == (["c"], ["passed"], [])
    assert (fixed_spec.workload.rounds, fixed_spec.expect.contains) == (99, ["x"])


def test_command_line_override_collapses_its_axis(load_scenario):
    all_cells = load_scenario(MATRIX_YAML, cells.Overrides(stack="ray-latest", packages={"xgboost": "==3.0"}))
    assert {(cell.spec.stack, *cell.overlays, *cell.axes) for cell in all_cells if cell.case == "plain"} == {
        ("ray-latest", "xgboost==3.0", "workload.rounds")
    }


def test_axis_supports_fault_paths_and_labels(load_scenario):
    all_cells = load_scenario("""
        workload: {trainer: xgboost_ray}
        faults: [{kind: kill, rank: 0, at: {round: 1}}]
        axes:
          faults.0.at: {early: {round: 2}, late: {round: 20}}
    """)
    assert [(cell.name, cell.spec.faults[0].at.round) for cell in all_cells] == [
        ("default[faults.0.at=early]", 2),
        ("default[faults.0.at=late]", 20),
    ]


def test_reference_resolves_to_case_with_same_axis_values(load_scenario):
    all_cells = load_scenario("""
        workload: {trainer: xgboost_ray}
        reference: even
        cases: {even: {}, sorted: {workload: {data: {layout: label_sorted}}}}
        axes: {workload.rounds: [5, 6]}
    """)
    references = [cell.reference and cell.reference.name for cell in all_cells]
    assert references == [None, None, "even[workload.rounds=5]", "even[workload.rounds=6]"]


def test_numbers_in_string_fields_keep_source_text(load_scenario):
    (cell,) = load_scenario("""
        stack: {python: 3.10, packages: [ray], as_of: 2024-07-01}
        workload: {script: train.py, args: [0.10, 007, 1e3, true, True, 2024-07-01], env: {A: 1.50}}
    """)
    assert cell.spec.stack.python == "3.10"
    assert cell.spec.workload.args == ["0.10", "007", "1e3", "true", "True", "2024-07-01"]
    assert cell.spec.workload.env == {"A": "1.50"}


def test_values_in_other_fields_keep_their_types(load_scenario):
    (cell,) = load_scenario(
        "workload: {trainer: xgboost_ray, restarts: 01, elastic: True, params: {a: 06, b: FALSE, c: 1.0}}"
    )
    assert (
        json.dumps([cell.spec.workload.elastic, cell.spec.workload.params]) == '[true, {"a": 6, "b": false, "c": 1.0}]'
    )


def test_trigger_options_are_equivalent_inside_and_outside_at(load_scenario):
    (cell,) = load_scenario("""
        workload: {trainer: xgboost_ray}
        faults:
          - &first {kind: kill, rank: 0, at: {round: 1, attempt: 2, hold: false}}
          - {<<: *first, at: {round: 1}, attempt: 2, hold: false}
    """)
    assert cell.spec.faults[0].effective_at == cell.spec.faults[1].effective_at


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_encodings_and_crlf_load_identically(tmp_path, encoding):
    directory = tmp_path / "mes scénarios"
    directory.mkdir()
    (directory / "entraîne.py").touch()
    text = "title: |\n  déjà\n  vu\nworkload:\n  script: entraîne.py\n"
    (directory / "clean.yaml").write_text(text)
    (directory / "saved.YAML").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert cells.load_cells(directory / "saved.YAML")[0].spec == cells.load_cells(directory / "clean.yaml")[0].spec


@pytest.mark.parametrize("name", catalogue.list_scenarios())
def test_each_shipped_scenario_is_valid_and_round_trips(name):
    for cell in cells.load_cells(catalogue.find_scenario(name)):
        assert Spec.model_validate(json.loads(json.dumps(cell.spec.to_config()))) == cell.spec


@given(st.lists(st.integers(1, 4), max_size=3), st.integers(1, 3))
def test_cell_count_is_cases_times_combinations(tmp_path_factory, sizes, case_count):
    path = tmp_path_factory.mktemp("cells") / "s.yaml"
    axes = {f"workload.params.p{index}": list(range(size)) for index, size in enumerate(sizes)}
    scenario = {
        "workload": {"trainer": "xgboost_ray"},
        "axes": axes,
        "cases": {f"c{index}": {} for index in range(case_count)},
    }
    path.write_text(json.dumps(scenario))
    all_cells = cells.load_cells(path)
    assert len({cell.id for cell in all_cells}) == len(all_cells) == case_count * math.prod(sizes)
    for cell in all_cells:
        assert [str(value) for value in cell.spec.workload.params.values()] == list(cell.axes.values())


@given(st.integers(0, 10**8))
def test_duration_round_trips(milliseconds):
    assert parse_duration(format_duration(parse_duration(f"{milliseconds}ms"))) == milliseconds / 1000


def test_duration_and_size_units_are_parsed():
    assert [parse_duration(text) for text in ("1m30s", "2H", "1.5 min")] == [90, 7200, 90]
    assert [parse_size(text) for text in (100, "64KB", "2GiB", "1.5 mb")] == [100, 64_000, 2 << 30, 1_500_000]
