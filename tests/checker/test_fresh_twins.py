"""A cached twin can confirm an identical run. Only a fresh twin can explain a difference."""

from datetime import UTC, datetime, timedelta, timezone
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.checker.provenance import ProvenanceBuilder, create_model
from tests.record_builder import KILL
from windthrow.checker.judge import is_fresh, needs_fresh_twin
from windthrow.node.protocol.events import Finished
from windthrow.record.history import History
from windthrow.record.reader import Record

RUN_START = datetime(2027, 1, 8, 0, 5, tzinfo=UTC)
YESTERDAYS_ROWS = (range(5000, 5500), range(5500, 6000))
LEAKED_ROWS = (range(500), range(500, 1020))


def write_run(directory, twin_age_seconds, twin_batch="earlier", twin_trees="a", **twin_options):
    twin = ProvenanceBuilder(directory / "twin")
    twin.writer.update_metadata(started=(RUN_START - timedelta(seconds=twin_age_seconds)).isoformat(), batch=twin_batch)
    twin.add_attempt(twin_trees, **twin_options).exit_with_files(final=create_model(30, twin_trees))
    run = ProvenanceBuilder(directory, [KILL])
    run.writer.update_metadata(
        started=RUN_START.isoformat(), batch="now", runs_more_twins=True, requires_fresh_twins=True
    )
    return run


def test_data_drift_since_cached_twin_does_not_hide_leak(tmp_path):
    run = write_run(tmp_path, 86_400, twin_trees="old", shards=YESTERDAYS_ROWS)
    judgement = (
        run.add_killed_attempt()
        .add_attempt("b", shards=LEAKED_ROWS)
        .exit_with_files(final=create_model(30, "b"))
        .judge_run()
    )
    assert needs_fresh_twin(Record(tmp_path))
    assert judgement.verdict == "inconclusive"
    assert "differs from a cached twin" in judgement.reason


@pytest.mark.parametrize(
    ("twin_age_seconds", "twin_batch", "verdict"),
    [
        (-1, "other", "recovered"),
        (60, "now", "recovered"),
        (60, "earlier", "inconclusive"),
        (360, "now", "inconclusive"),
    ],
)
def test_different_model_requires_fresh_twin(tmp_path, twin_age_seconds, twin_batch, verdict):
    run = write_run(tmp_path, twin_age_seconds, twin_batch)
    assert (
        run.add_killed_attempt().add_attempt("b").exit_with_files(final=create_model(30, "b")).judge_run().verdict
        == verdict
    )


@pytest.mark.parametrize(
    ("finish_run", "expected"),
    [
        (lambda run: run.add_attempt().exit_with_files(final=create_model()), False),
        (lambda run: run.exit_job(1), False),
        (lambda run: run.add_attempt().exit_with_files(final=create_model(10)), True),
    ],
    ids=["identical", "failed", "stale_file"],
)
def test_cached_twin_is_replaced_only_if_result_differs(tmp_path, finish_run, expected):
    finish_run(write_run(tmp_path, 86_400).add_killed_attempt())
    assert needs_fresh_twin(Record(tmp_path)) == expected


@given(st.integers(0, 86_400), st.integers(1, 1000), st.integers(0, 600), st.integers(-48, 56))
def test_fresh_twin_and_run_end_share_an_hour_in_every_time_zone(offset, age, duration, zone):
    start, history = RUN_START + timedelta(seconds=offset), History()
    twin_start, end = start - timedelta(seconds=age), start + timedelta(seconds=duration)
    history.add(Finished().set_time(duration))
    twin = SimpleNamespace(metadata={"started": twin_start.isoformat(), "batch": "now"})
    metadata = {"started": start.isoformat(), "batch": "now"}
    run = SimpleNamespace(metadata=metadata, history=history, capabilities=SimpleNamespace(requires_fresh_twins=True))
    hours = {time.astimezone(timezone(timedelta(minutes=15 * zone))).hour for time in (twin_start, end)}
    assert len(hours) == 1 or not is_fresh(twin, run)
