"""A difference is `wrong` only if it does harm. One that may be intended is `diverged`."""

from dataclasses import replace

import pytest

from tests.checker.provenance import (
    SHARED_DIRECTORY,
    ProvenanceBuilder,
    create_model,
    hash_rows,
    judge_with_twins,
    to_dict,
)
from windthrow.node.protocol.outputs import Field, OutputRead
from windthrow.node.protocol.provenance import ListedFile
from windthrow.record.reader import get_one_worker_name


def create_read(name, digest="a", age=0.1, fields=()):
    return OutputRead(f"{SHARED_DIRECTORY}/{name}", 1, 9, [], digest=digest, age=age, fields=fields)


@pytest.mark.parametrize(("parameter", "verdict"), [("max_bin", "recovered"), ("max_depth", "wrong")])
def test_resume_may_change_only_precision(tmp_path, parameter, verdict):
    judgement, _ = judge_with_twins(
        tmp_path,
        lambda job: (
            job.add_killed_attempt(params=[f"{parameter}=16"])
            .add_attempt("b", start=create_model(10), params=[f"{parameter}=8"])
            .exit_with_files()
        ),
        lambda job, _: job.add_attempt(params=[f"{parameter}=16"]).exit_with_files(),
    )
    assert judgement.verdict == verdict, judgement.reason


@pytest.mark.parametrize(("report_age", "verdict"), [(30, "diverged"), (0.1, "wrong")])
def test_abandoned_training_is_wrong_only_if_a_deliverable_follows_it(tmp_path, report_age, verdict):
    def build_job(job, **options):
        job.add_attempt().advance_time(60).add_attempt("b", params=["eta=1"], **options)
        model_file = ListedFile(f"{SHARED_DIRECTORY}/model.json", 999, 30, [create_model()])
        job.exit_with_listing([model_file], [create_read("model.json", age=30), create_read("a.txt", age=report_age)])

    judgement, _ = judge_with_twins(tmp_path, lambda job: build_job(job, killed_at=12), lambda job, _: build_job(job))
    assert judgement.verdict == verdict, judgement.reason


@pytest.mark.parametrize(("digests", "verdict"), [("aa", "diverged"), ("ab", "recovered")])
def test_second_copy_under_new_name_diverges(tmp_path, digests, verdict):
    reads = [create_read(f"outbox/{number}.json", digest) for number, digest in enumerate(digests)]
    judgement, _ = judge_with_twins(
        tmp_path,
        lambda job: job.add_killed_attempt().add_attempt().exit_with_listing([], reads),
        lambda job, _: job.add_attempt().exit_with_listing([], reads[:1]),
    )
    assert judgement.verdict == verdict, judgement.reason


@pytest.mark.parametrize(
    ("name", "actual", "expected", "verdict"),
    [
        ("holdout_auc", 0.93, 0.78, "diverged"),
        ("holdout_auc", 0.81, 0.78, "passed"),
        ("half_width", 1.42, 4.07, "diverged"),
        ("local_rows", 800, 1600, "passed"),
        ("partition_rmse", 2.38, 6.97, "passed"),
        ("workers", 8, 1, "passed"),
    ],
)
def test_only_counts_and_layout_fields_may_depend_on_the_workers(tmp_path, name, actual, expected, verdict):
    def finish_job(job, value):
        return job.exit_with_listing([], [create_read("metrics.json", fields=[Field(name, str(value), value)])])

    for number in (1, 2, 3):
        control = ProvenanceBuilder(tmp_path / get_one_worker_name(number))
        finish_job(control.add_attempt(f"c{number}", shards=[range(1000)]), expected)
    judgement = finish_job(ProvenanceBuilder(tmp_path).add_attempt(), actual).judge_run()
    assert judgement.verdict == verdict, judgement.reason


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({}, "completed"),
        (None, "output_varies_with_workers"),
        ({"digest": "b", "damage": "not JSON"}, "output_depends_on_workers"),
        ({"digest": "b", "exceeded_limit": "it exceeds 1 GB"}, "checks_skipped"),
    ],
)
def test_file_that_differs_from_one_worker_in_kind_is_reported(tmp_path, changes, code):
    for number in (1, 2, 3):
        control = ProvenanceBuilder(tmp_path / get_one_worker_name(number))
        control.add_attempt(f"c{number}", shards=[range(1000)]).exit_with_listing([], [create_read("a.json", age=0)])
    reads = [] if changes is None else [replace(create_read("a.json", age=0), **changes)]
    judgement = ProvenanceBuilder(tmp_path).add_attempt().exit_with_listing([], reads).judge_run()
    assert judgement.findings[0].code == code, judgement.reason


@pytest.mark.parametrize(
    ("hashes", "digest", "verdict"),
    [
        ([*range(64), *range(64, 192, 2)], "b", "recovered"),
        ([value + (value % 8 == 0) * 0.5 for value in range(128)], "b", "diverged"),
        ([value + (value % 8 == 0) * 0.5 for value in range(128)], "a", "recovered"),
    ],
    ids=["fewer rows", "other features", "same deliverable"],
)
def test_other_model_does_not_explain_other_prediction_inputs(tmp_path, hashes, digest, verdict):
    def finish_job(job, hashes, digest):
        job.add_event("prediction_inputs", hashes=[int(2 * value) for value in hashes])
        return job.exit_with_listing([], [create_read("scores.csv", digest)])

    judgement, _ = judge_with_twins(
        tmp_path,
        lambda job: finish_job(job.add_killed_attempt().add_attempt("b", start=create_model(10)), hashes, digest),
        lambda job, _: finish_job(job.add_attempt(), range(128), "a"),
    )
    assert judgement.verdict == verdict, judgement.reason


def test_fallback_to_the_driver_completes_the_training(tmp_path):
    def fall_back(job):
        job.add_killed_attempt(params=["tree_learner=data"])
        data = to_dict(hash_rows(range(1000)))
        fits = job.start_attempt(local=True, library="xgboost", params="serial", rows=1000, data=data)
        job.add_rounds(fits, 30).end_fits(fits).exit_with_files()

    judgement, _ = judge_with_twins(
        tmp_path, fall_back, lambda job, _: job.add_attempt(params=["tree_learner=data"]).exit_with_files()
    )
    assert judgement.findings[0].code == "fewer_workers", judgement.reason
