import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.matrix.results_files import PACKAGES, make_cell, make_result
from tests.record_builder import KILL, RecordBuilder
from windthrow.record.reader import Record
from windthrow.tools.matrix.comparison import BaselineComparison
from windthrow.tools.matrix.results_file import CellResult
from windthrow.tools.matrix.state import State

UNMET_STATE = State(verdict="recovered", unmet=True)
TWIN_FAILURE = State(verdict="failed", code="exception", signature="a", without_faults=True)
CONCLUSIVE_STATES = [
    "passed",
    "recovered",
    "degraded",
    "failed: a",
    "failed: b",
    "hung: a",
    "wrong: a",
    UNMET_STATE,
    TWIN_FAILURE,
]


@pytest.mark.parametrize(
    ("old_state", "new_state", "name", "status"),
    [
        ("recovered", "recovered", "unchanged", 0),
        ("failed: a", "failed: a", "unchanged", 0),
        (TWIN_FAILURE, TWIN_FAILURE, "unchanged", 0),
        ("recovered", "failed: a", "regressed", 1),
        ("recovered", "degraded", "regressed", 1),
        ("recovered", UNMET_STATE, "regressed", 1),
        ("recovered", TWIN_FAILURE, "regressed", 1),
        ("hung: a", "recovered", "fixed", 1),
        ("failed: a", "failed: b", "failing in a new way", 1),
        ("failed: a", "hung: a", "failing in a new way", 1),
        ("failed: a", TWIN_FAILURE, "failing in a new way", 1),
        ("passed", "recovered", "changed", 1),
        ("failed: a", "error", "no answer", 3),
        ("recovered", "inconclusive", "no answer", 3),
    ],
)
def test_change_has_expected_name_and_status(old_state, new_state, name, status):
    comparison = BaselineComparison(make_cell("s/c", old_state), make_result("s/c", new_state))
    assert (comparison.name, comparison.exit_status) == (name, status)


@pytest.mark.parametrize(
    ("new_state", "name", "status"),
    [
        ("passed", "new, as expected", 0),
        ("failed: a", "new, not as expected", 1),
        (TWIN_FAILURE, "new, not as expected", 1),
    ],
)
def test_cell_without_entry_is_compared_with_expect(new_state, name, status):
    comparison = BaselineComparison(make_cell("s/c", has_baseline=True), make_result("s/c", new_state))
    assert (comparison.name, comparison.exit_status) == (name, status)


def test_error_exits_3_even_if_expected():
    assert BaselineComparison(make_cell("s/c"), make_result("s/c", "error", expected=["error"])).exit_status == 3


def test_unresolvable_cell_fails_only_if_in_baseline():
    unresolved_result = CellResult(cell="s/c", mishap="unresolvable")
    assert BaselineComparison(make_cell("s/c"), unresolved_result).exit_status == 0
    comparison = BaselineComparison(make_cell("s/c", "passed"), unresolved_result)
    assert (comparison.name, comparison.exit_status) == ("missing", 1)


@given(
    st.sampled_from(CONCLUSIVE_STATES),
    st.lists(st.sampled_from([*CONCLUSIVE_STATES, "error", "inconclusive"]), max_size=4),
)
def test_success_requires_conclusive_runs_that_all_match_baseline(old_state, runs):
    conclusive_runs = [run for run in runs if run not in ("error", "inconclusive")]
    is_success = BaselineComparison(make_cell("s/c", old_state), make_result("s/c", *runs)).exit_status == 0
    assert is_success == (bool(conclusive_runs) and all(run == old_state for run in conclusive_runs))


def test_unrepeated_change_is_flaky_and_fails():
    comparison = BaselineComparison(make_cell("s/c", "passed"), make_result("s/c", "failed: a", "passed", "passed"))
    assert (comparison.name, comparison.label, comparison.flakiness, comparison.exit_status) == (
        "regressed",
        "failed",
        "1 of 3",
        1,
    )


def test_at_least_sets_minimum_matching_runs():
    cell = make_cell("s/c", "passed", at_least=2)
    assert BaselineComparison(cell, make_result("s/c", "failed: a", "passed", "passed")).exit_status == 0
    assert BaselineComparison(cell, make_result("s/c", "failed: a", "passed", "failed: a")).exit_status == 1


@pytest.mark.parametrize(
    ("old_state", "new_state", "status"),
    [
        ("recovered", "failed: a", 0),
        ("failed: a", "recovered", 0),
        ("failed: a", "failed: b", 1),
        ("recovered", "hung: a", 1),
        ("hung: a", "recovered", 1),
        (TWIN_FAILURE, "recovered", 1),
    ],
)
def test_race_allows_only_listed_verdicts(old_state, new_state, status):
    race = ["recovered", "failed"]
    assert (
        BaselineComparison(
            make_cell("s/c", old_state, race=race), make_result("s/c", new_state, expected=race)
        ).exit_status
        == status
    )


def test_version_changes_list_libraries_first():
    packages = PACKAGES | {"xgboost": "2.1.4", "numpy": "2.0.0", "attrs": "1"}
    comparison = BaselineComparison(make_cell("s/c", "passed"), make_result("s/c", "failed: a", packages=packages))
    assert comparison.version_changes == ["xgboost 2.0.3 → 2.1.4", "attrs absent → 1", "numpy 1.26.4 → 2.0.0"]


def test_twin_failure_is_reported_as_without_faults(tmp_path):
    builder = RecordBuilder(tmp_path, [KILL])
    for run_builder in (builder, builder.create_twin()):
        run_builder.add_log("TypeError: no such argument").exit_job(1)
    state = State.from_judgement(builder.judge_run())
    assert str(state) == "failed without faults (TypeError: no such argument)"


def test_unmet_expectation_gives_distinct_state(tmp_path):
    judgement = (
        RecordBuilder(tmp_path, expect={"verdict": "passed", "contains": "done"}).add_training().exit_job().judge_run()
    )
    assert State.from_judgement(judgement, Record(tmp_path).spec.expect) == State(verdict="passed", unmet=True)
