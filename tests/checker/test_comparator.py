"""The comparator decides how many control runs a difference needs, and what they explain."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.record_builder import KILL, METRIC, RecordBuilder
from windthrow.checker.analysis.spread import MAX_TWINS, MIN_TWINS
from windthrow.checker.comparator import count_required_twins
from windthrow.checker.judge import find_pending_result
from windthrow.checker.observation import Categorical, Exact
from windthrow.checker.run import ControlKind
from windthrow.record.reader import SLOWED_TWIN, Record, get_twin_name

DELAY = {"kind": "delay", "for": "5s", "at": {"round": 0}}


@given(st.integers(0, 2), st.lists(st.integers(0, 2), max_size=4))
def test_exact_difference_requires_unanimous_twins(actual, expected):
    is_different = len(set(expected)) == 1 and actual not in expected
    assert count_required_twins(None, Exact(actual, expected)) == (MIN_TWINS if is_different else None)
    assert count_required_twins(None, Categorical(actual, expected)) == (MAX_TWINS if is_different else None)


@pytest.mark.parametrize(
    ("slowed_rounds", "code"), [(15, "model_equivalent"), (25, "rounds_lost"), (30, "rounds_lost")]
)
def test_early_return_passes_only_if_slowed_twin_trains_no_more_rounds(tmp_path, slowed_rounds, code):
    workload = {"metric": METRIC}
    run = RecordBuilder(tmp_path, [KILL], workload)
    run.writer.update_metadata(runs_more_twins=True)
    run.inject_fault().add_training(stop=20, digest="short").add_log("rmse=1").exit_job()
    pending_kinds = []
    for number in range(1, MIN_TWINS + 1):
        RecordBuilder(tmp_path / get_twin_name(number), workload=workload).add_training().add_log("rmse=1").exit_job()
        pending_kinds.append(find_pending_result(Record(tmp_path)).pending_control)
    assert pending_kinds == [ControlKind.TWIN, ControlKind.TWIN, ControlKind.SLOWED_TWIN]
    assert run.judge_run().findings[0].code == "too_few_twins"

    slowed_twin = RecordBuilder(tmp_path / SLOWED_TWIN, [DELAY], workload)
    slowed_twin.writer.update_metadata(has_twin=False)
    slowed_twin.inject_fault().add_training(stop=slowed_rounds, digest="slowed").add_log("rmse=1").exit_job()
    assert find_pending_result(Record(tmp_path)) is None
    assert run.judge_run().findings[0].code == code
