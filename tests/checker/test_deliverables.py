"""Tests the comparison of undeclared files: real ones, read by a real stack's Python, in synthetic runs."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

import windthrow
from tests.checker.provenance import SHARED_DIRECTORY, create_model, judge_with_twins
from windthrow import stacks
from windthrow.node.outputs.names import is_deliverable
from windthrow.node.protocol.message import decode_message
from windthrow.node.protocol.outputs import Field, OutputRead

pytestmark = pytest.mark.xdist_group("outputs")


@pytest.fixture(scope="module")
def listings(tmp_path_factory):
    """The encoded listing of each variant in writes_deliverables.py."""
    lock = stacks.resolve_stack("ray-2.9", Path(), [], platform.machine(), print)
    command = [
        stacks.build_environment(lock, print) / "bin/python",
        "-B",
        Path(__file__).with_name("writes_deliverables.py"),
    ]
    directory = tmp_path_factory.mktemp("deliverables")
    variables = os.environ | {"PYTHONPATH": str(Path(windthrow.__file__).parents[1]), "OMP_NUM_THREADS": "1"}
    output = subprocess.check_output(command, cwd=directory, env=variables, text=True)
    return dict(line.split(" ", 1) for line in output.replace(str(directory), SHARED_DIRECTORY).splitlines())


@pytest.fixture
def judge_variant(listings, tmp_path):
    def finish_job(job, variant, trees="a"):
        listing = decode_message(listings[variant])
        job.add_attempt(trees).add_prediction(create_model(30, trees)).exit_with_listing(
            listing.files, listing.deliverables
        )

    def judge_run(variant, twins, trees="a", **workload):
        return judge_with_twins(
            tmp_path,
            lambda job: finish_job(job.add_killed_attempt(), variant, trees),
            lambda job, number: finish_job(job, twins[(number - 1) % len(twins)]),
            **workload,
        )

    return judge_run


@pytest.mark.parametrize(
    ("variant", "trees"),
    [
        *((name, "a") for name in ("pointer_moved", "version_moved", "metrics_retried", "report_retried")),
        *((name, "a") for name in ("bundle_resumed", "table_reordered", "parts_resharded", "tagged_resumed")),
        *((f"{name}_nearby", "b") for name in ("metrics", "calibrator", "array", "table", "database", "tracker")),
    ],
)
def test_healthy_difference_is_recovered_with_one_twin(judge_variant, variant, trees):
    judgement, twin_count = judge_variant(variant, [variant.partition("_")[0]], trees)
    assert (judgement.verdict, twin_count) == ("recovered", 1), judgement.reason


@pytest.mark.parametrize(
    ("variant", "trees", "verdict", "expected_text"),
    [
        ("pointer_stale", "a", "wrong", "latest.json names v1/model.txt, which holds 10 of the 30 rounds"),
        ("pointer_dangling", "a", "wrong", "latest.json names no model that can be loaded"),
        ("version_stale", "a", "wrong", "registry.yaml names v1/model.txt"),
        ("metrics_empty", "a", "wrong", "metrics.json is empty"),
        ("calibrator_cut", "a", "wrong", "calibrator.pkl cannot be read"),
        ("dump_stale", "a", "wrong", "`tree count`: 25 against 30"),
        ("array_rolled", "a", "wrong", "the same values, but not for the same position"),
        ("array_rolled", "b", "wrong", "scores.npy differs"),
        ("arrays_rolled", "a", "wrong", "not for the same `ids.0`"),
        ("table_half", "b", "wrong", "scores.csv has 200 rows, and the twins' 400"),
        ("table_header", "a", "wrong", "scores.csv has 0 rows"),
        ("table_rolled", "b", "wrong", "in `score`"),
        ("database_rolled", "b", "wrong", "in `score`"),
        ("parts_doubled", "a", "wrong", "some are duplicates"),
        ("metrics_nearby", "a", "diverged", "differs in `rmse`: 0.53 against 0.5"),
        ("metrics_far", "b", "diverged", "differs in `rmse`: 1.5 against 0.5"),
        ("metrics_fallback", "b", "diverged", "differs in `status`;"),
        ("tagged_bare", "a", "diverged", "lacks `attribute threshold`"),
        ("report_short", "a", "diverged", "200 against 400"),
        ("calibrator_nearby", "a", "diverged", "`slope`"),
        ("calibrator_far", "b", "diverged", "`slope`"),
        ("bundle_changed", "a", "diverged", "`threshold`"),
        ("dump_stale", "b", "diverged", "`tree count`"),
        ("table_nearby", "a", "diverged", "in `score`"),
        ("inputs_reordered", "a", "diverged", "position"),
        ("curve_resumed", "a", "diverged", "curve.csv has 20 rows"),
        ("stores_changed", "a", "diverged", "store-299.txt"),
        ("stores_beyond_limit", "a", "inconclusive", "store-299.txt differs from the twin's, and is beyond the limit"),
    ],
)
def test_other_difference_is_reported(judge_variant, variant, trees, verdict, expected_text):
    judgement, _ = judge_variant(variant, [variant.partition("_")[0]], trees)
    assert judgement.verdict == verdict and expected_text in judgement.reason, judgement.reason
    assert not judgement.as_expected


def test_field_that_varies_between_twins_is_masked(judge_variant):
    judgement, twin_count = judge_variant("metrics_far", ["metrics", "metrics_nearby"])
    assert (judgement.verdict, twin_count) == ("recovered", 2)


@pytest.mark.parametrize(
    ("glob", "verdict"), [("*.parquet", "recovered"), ("$WINDTHROW_SHARED/out/", "recovered"), ("ou", "wrong")]
)
def test_ignored_files_may_be_missing(judge_variant, glob, verdict):
    assert judge_variant("nothing", ["parts"], ignore=glob)[0].verdict == verdict


def test_listing_contains_no_text_value_or_secret(listings):
    assert "[secret]" in listings["secret"]
    assert not any(text in listings["secret"] for text in ("hunter2", "alice", "73519246", "73500000"))


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/opt/ml/output/log_loss.json", True),
        ("/tmp/scores.csv", True),
        ("s3://models/mlruns/0/3f2a/artifacts/threshold.json", True),
        ("/windthrow/work/mlruns/0/3f2a/metrics/rmse", False),
        ("/windthrow/shared/tune/train_3f2a1_00000_0_2027-01-08_10-00-00/result.json", False),
        ("/windthrow/shared/job/checkpoint_000001/state.json", False),
        ("/windthrow/shared/model/metadata/part-00000", False),
        ("/windthrow/shared/logs/run.txt", False),
    ],
)
def test_bookkeeping_is_not_deliverable(path, expected):
    assert is_deliverable(path) == expected


def test_last_file_of_a_checkpoint_series_is_no_deliverable(tmp_path):
    def finish_job(job, digest):
        start_time = job.t
        job.add_attempt()
        ages = {1: job.t - start_time - 0.2, 2: 0.1}
        fields = [Field("history", digest, None)]
        reads = [OutputRead(f"/run/resume-{n}/state.json", 1, 9, [], fields=fields, age=ages[n]) for n in ages]
        job.exit_with_listing([], reads)

    judgement, _ = judge_with_twins(
        tmp_path, lambda job: finish_job(job.add_killed_attempt(), "a"), lambda job, _: finish_job(job, "b")
    )
    assert judgement.verdict == "recovered", judgement.reason
