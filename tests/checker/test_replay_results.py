"""Verdicts from the results of replay, and the limit on a loss."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.checker.provenance import SHARDS, ProvenanceBuilder, create_model, judge_with_twins, to_dict
from windthrow.checker.judge import is_valid_control
from windthrow.node.protocol.replay import MAX_REFERENCES, Losses
from windthrow.node.protocol.reports import CheckSkipped
from windthrow.record.reader import Record
from windthrow.runner.replay import plan_replay


def compare_sequentially(actual, draw_reference, untrained=1.0):
    losses = Losses("rmse", False, actual, [draw_reference()], untrained)
    while losses.is_worse is None:
        losses.references.append(draw_reference())
    return losses


@given(st.floats(allow_nan=True), st.floats(0, 10), st.randoms())
def test_comparison_ends_and_never_blames_a_loss_within_the_references(actual, untrained, rng):
    losses = compare_sequentially(actual, lambda: rng.uniform(0, 2), untrained)
    assert len(losses.references) <= MAX_REFERENCES
    assert not (losses.is_worse and actual <= max(losses.references))


@pytest.mark.parametrize("deviation", [0.001, 0.02, 0.1])
def test_limit_follows_the_spread_of_the_references(deviation):
    rng = random.Random(0)

    def draw_loss():
        return rng.gauss(0.5, deviation)

    assert sum(compare_sequentially(draw_loss(), draw_loss).is_worse for _ in range(2000)) <= 1
    assert sum(compare_sequentially(0.6 + 20 * deviation, draw_loss).is_worse for _ in range(200)) >= 140


def test_infinite_loss_is_worse_only_if_the_references_are_finite():
    assert compare_sequentially(math.nan, lambda: 0.5).is_worse
    assert not compare_sequentially(math.nan, lambda: math.nan).is_worse


def add_result(job, kind, **fields):
    """Add a result for the last attempt of `job`."""
    subject = Record(job.writer.directory).history.attempts[-1].fit_start.fit
    return job.add_event(kind, subject=subject, **fields)


def add_ruined_training(job):
    losses = to_dict(Losses("rmse", False, 0.9, [0.3, 0.31, 0.3], 1))
    fields = {"losses": losses, "row_count": 1000, "is_sample": False, "sorted_by": "the label"}
    return add_result(job.add_attempt(), "reference_compared", **fields).exit_with_files()


def test_ruined_model_is_wrong_without_faults_and_still_a_valid_control(tmp_path):
    judgement = add_ruined_training(ProvenanceBuilder(tmp_path / "run")).judge_run()
    assert (judgement.verdict, judgement.findings[0].code) == ("wrong", "worse_than_single_process")
    assert (judgement.findings[0].actual, judgement.findings[0].expected) == (0.9, 0.3)
    assert "the shards differ in the label" in judgement.reason
    assert is_valid_control(Record(tmp_path / "run"))


def test_run_that_reproduces_a_ruined_twin_is_wrong(tmp_path):
    judgement, twin_count = judge_with_twins(
        tmp_path / "run",
        lambda job: job.add_killed_attempt().add_attempt(start=create_model(10)).exit_with_files(),
        lambda job, number: add_ruined_training(job),
    )
    assert (judgement.findings[0].code, twin_count) == ("worse_than_single_process", 1)


@pytest.mark.parametrize(
    ("query_count", "split_count", "codes"),
    [
        (100, 0, ["completed"]),
        (100, 3, ["completed", "some_queries_split"]),
        (100, 90, ["queries_split"]),
        (0, 0, ["queries_split"]),
    ],
)
def test_only_splitting_most_queries_is_wrong(tmp_path, query_count, split_count, codes):
    job = ProvenanceBuilder(tmp_path / "run").add_attempt()
    add_result(job, "queries_counted", query_count=query_count, split_count=split_count)
    assert [finding.code for finding in job.exit_with_files().judge_run().findings] == codes


@pytest.mark.parametrize(
    ("leaked_count", "code"), [(70, "holdout_leaked"), (0, "model_equivalent"), (None, "rows_redrawn")]
)
def test_random_rows_do_not_excuse_a_split_that_changes_in_one_model(tmp_path, leaked_count, code):
    def draw_shards(seed):
        rows = random.Random(seed).sample(range(1500), 1000)
        return rows[:500], rows[500:]

    def build_run(job):
        job.add_killed_attempt(shards=draw_shards("first")).add_attempt(
            "b", start=create_model(10), shards=draw_shards("second")
        )
        job.add_event("captured", fit="2", config=["eta=0.1"], inputs="name")
        if leaked_count is not None:
            add_result(job, "holdout_compared", row_count=100, leaked_count=leaked_count)
        job.exit_with_files()

    def build_twin(job, number):
        job.add_attempt(f"twin{number}", shards=draw_shards(number)).exit_with_files()

    assert judge_with_twins(tmp_path / "run", build_run, build_twin)[0].findings[0].code == code


@pytest.mark.parametrize(("has_predicted", "verdict"), [(True, "recovered"), (False, "wrong")])
def test_other_first_model_explains_labels_that_it_predicted(tmp_path, has_predicted, verdict):
    def add_second_stage(job, trees):
        if has_predicted:
            job.add_prediction(create_model(30, trees))
        job.add_attempt(f"{trees}-stage", shards=SHARDS, params=["eta=0.2"], labels=trees).exit_with_files()

    judgement, _ = judge_with_twins(
        tmp_path / "run",
        lambda job: add_second_stage(job.add_killed_attempt().add_attempt("b", start=create_model(10)), "b"),
        lambda job, number: add_second_stage(job.add_attempt(), "a"),
    )
    assert judgement.verdict == verdict, judgement.reason


def test_training_without_captures_names_the_checks_that_cannot_run(tmp_path):
    job = ProvenanceBuilder(tmp_path / "run").add_attempt()
    job.add_event("captured", fit="2", config=[], inputs=None, error="its data is a file that the library reads")
    job.exit_with_files()
    assert list(plan_replay(Record(tmp_path / "run").history)) == [
        CheckSkipped("single-process reference and the metric check", "its data is a file that the library reads")
    ]


def test_training_without_gain_is_not_worse_by_a_rounding_error():
    assert Losses("logloss", False, 0.18352, [0.1835] * 8, 0.1835).is_worse is False


@pytest.mark.parametrize(("aspect", "code"), [("weight", "resume_inputs_changed"), ("objective", "objective_changed")])
def test_resume_with_other_inputs_is_not_excused_by_an_equivalent_model(tmp_path, aspect, code):
    def build_run(job):
        job.add_killed_attempt().add_attempt("b", start=create_model(10))
        add_result(job, "inputs_differ", between="attempts", aspect=aspect).exit_with_files()

    judgement, _ = judge_with_twins(tmp_path, build_run, lambda job, _: job.add_attempt().exit_with_files())
    assert judgement.findings[0].code == code
