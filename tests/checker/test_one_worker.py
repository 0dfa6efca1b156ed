"""The comparison of a run without faults with the whole job on one worker."""

import random

import pytest

from tests.checker.provenance import ProvenanceBuilder
from tests.record_builder import RecordBuilder
from windthrow.record.reader import get_one_worker_name

WORKLOAD = {"metric": {"pattern": r"rmse=(\S+)"}}


def add_training(builder, value, *, world=2, row_count=1000, stop=30, name="log loss", untrained=1, **fields):
    fits = builder.start_attempt(world=world, rows=row_count // world, **fields)
    loss = {"kind": "loss", "name": name, "value": value, "untrained": untrained}
    return builder.add_rounds(fits, stop).end_fits(fits, loss=loss)


def create_control(run, number):
    return RecordBuilder(run.writer.directory / get_one_worker_name(number), workload=run.workload)


def judge_losses(run, *values, **fields):
    for number, value in enumerate(values, 1):
        add_training(create_control(run, number), value, **{"world": 1, **fields}).exit_job()
    return run.exit_job().judge_run()


def is_skipped(judgement):
    return any(line.startswith("the one-worker check did not run") for line in judgement.evidence)


def test_worse_loss_is_wrong_and_quantified(create_run):
    judgement = judge_losses(add_training(create_run(), 0.6), 0.4, 0.4, 0.4)
    finding = judgement.findings[0]
    assert (finding.code, finding.actual, finding.expected) == ("worse_than_one_worker", 0.6, 0.4)
    assert "against 0.4 in the worst of 3 runs of the whole job on one worker (50% worse)" in judgement.reason


@pytest.mark.parametrize(
    ("actual", "expected"),
    [(0.49, [0.4]), (0.1, [0.4]), (0.05, [0.01]), (0.6, [0.4, 0.55]), (0.6, [0.4, 0.3])],
)
def test_small_better_or_random_difference_passes(create_run, actual, expected):
    judgement = judge_losses(add_training(create_run(), actual), *expected)
    assert (judgement.verdict, is_skipped(judgement)) == ("passed", False)


def test_unconfirmed_difference_is_inconclusive(create_run):
    judgement = judge_losses(add_training(create_run(), 0.6), 0.4, 0.4)
    assert (judgement.verdict, is_skipped(judgement)) == ("inconclusive", True)


@pytest.mark.parametrize(("is_suspect", "verdict"), [(True, "inconclusive"), (False, "passed")])
def test_run_that_could_not_start_leaves_suspect_shards_unchecked(create_run, is_suspect, verdict):
    run = add_training(create_run(), 0.4)
    if is_suspect:
        run.add_event("shards_suspect", subject="")
    run.writer.update_metadata(one_worker_failure="the RayJob sets the number of workers")
    judgement = run.exit_job().judge_run()
    assert (judgement.verdict, is_skipped(judgement)) == (verdict, True)


def judge_rows(directory, shards, one_worker_rows, **options):
    ProvenanceBuilder(directory / get_one_worker_name(1)).add_attempt(shards=[one_worker_rows]).exit_job()
    return ProvenanceBuilder(directory).add_attempt(shards=shards, **options).exit_job().judge_run()


@pytest.mark.parametrize(
    ("shards", "code"),
    [
        ([range(0, 5000, 2)] * 2, "shards_overlap"),
        ([range(2000), range(2000, 4000)], "fewer_rows_than_one_worker"),
        ([range(2400), range(2500, 4900)], "completed"),
        ([range(5000)] * 2, "completed"),
    ],
)
def test_rows_that_no_rank_trains_on_are_reported(tmp_path, shards, code):
    assert judge_rows(tmp_path, shards, range(5000)).findings[0].code == code


@pytest.mark.parametrize("seed", range(30))
def test_other_random_split_is_not_an_overlap(tmp_path, seed):
    generator = random.Random(seed)
    rows, one_worker_rows = (generator.sample(range(3000), 2000) for _ in range(2))
    assert judge_rows(tmp_path, [rows[:1000], rows[1000:]], one_worker_rows).verdict == "passed"


@pytest.mark.parametrize("fields", [{"row_count": 500}, {"planned": 60, "stop": 60}, {"world": 2}, {"untrained": 0.5}])
def test_other_rows_rounds_or_labels_are_not_compared(create_run, fields):
    judgement = judge_losses(add_training(create_run(), 0.9), 0.4, 0.4, 0.4, **fields)
    assert (judgement.verdict, is_skipped(judgement)) == ("passed", True)


@pytest.mark.parametrize(("stop", "verdict"), [(10, "passed"), (25, "wrong")])
def test_early_stopped_loss_is_compared_unless_it_had_fewer_rounds(create_run, stop, verdict):
    run = add_training(create_run(), 0.9, stop=stop, early_stopping=True)
    assert judge_losses(run, 0.4, 0.4, 0.4, stop=20, early_stopping=True).verdict == verdict


def test_correlation_within_shards_is_not_compared(create_run):
    run = add_training(create_run(), 0.9, name="unexplained variance")
    assert judge_losses(run, 0.4, 0.4, 0.4, name="unexplained variance").verdict == "passed"


def test_trainings_in_another_order_are_paired_by_loss(create_run):
    run = add_training(add_training(create_run(), 0.9), 0.2)
    add_training(add_training(create_control(run, 1), 0.2, world=1), 0.9, world=1).exit_job()
    judgement = run.exit_job().judge_run()
    assert (judgement.verdict, is_skipped(judgement)) == ("passed", False)


@pytest.mark.parametrize(("metric", "verdict"), [(2.3, "passed"), (1, "passed"), (3, "wrong")])
def test_metric_is_compared_even_if_training_loss_is_better(create_run, metric, verdict):
    run = add_training(create_run(workload=WORKLOAD), 0.3).add_log(f"rmse={metric}")
    for number in (1, 2, 3):
        add_training(create_control(run, number), 0.4, world=1).add_log("rmse=2").exit_job()
    assert run.exit_job().judge_run().verdict == verdict
