"""Tests `workload.outputs` with real files, read by a real stack's Python, in synthetic runs."""

import copy
import dataclasses
import itertools
import platform
import subprocess
from pathlib import Path

import pytest

import windthrow
from tests.record_builder import KILL, RecordBuilder
from windthrow import stacks
from windthrow.checker.judge import find_pending_result
from windthrow.node.protocol.message import decode_message, encode_message
from windthrow.record.reader import Record, get_twin_name

pytestmark = pytest.mark.xdist_group("outputs")
SECRETS = ["hunter2-token", "73519246"]
READ_SCRIPT = f"""
import sys, time
from windthrow.node.outputs.main import find_output_files, summarize_files
from windthrow.node.protocol.message import encode_message
for output in (name + "/scores*" for name in sys.argv[1:]):
    sys.stdout.write(encode_message(summarize_files(output, find_output_files(output), {SECRETS}, time.time())))
"""
UNSEEDED_TWINS, SAMPLED_TWINS, TIMESTAMPED_TWINS = (
    [f"{kind}_{index}" for index in range(9)] for kind in ("unseeded", "sampled", "stamped")
)


@pytest.fixture(scope="module")
def reads(tmp_path_factory):
    """The node's report for each directory that writes_outputs.py writes."""
    python = (
        stacks.build_environment(stacks.resolve_stack("ray-2.9", Path(), [], platform.machine(), print), print)
        / "bin/python"
    )
    directory = tmp_path_factory.mktemp("outputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setenv("OMP_NUM_THREADS", "1")
        subprocess.run([python, Path(__file__).with_name("writes_outputs.py")], check=True)
        names = [path.name for path in directory.iterdir()]
        patch.setenv("PYTHONPATH", str(Path(windthrow.__file__).parents[1]))
        lines = subprocess.check_output([python, "-B", "-c", READ_SCRIPT, *names], text=True).splitlines()
        return dict(zip(names, map(decode_message, lines), strict=True))


@pytest.fixture
def judge_output(reads, tmp_path):
    """A function that judges a run with the named output, and adds twins until the verdict is decided."""
    directories = (tmp_path / str(number) for number in itertools.count())
    workload = {"outputs": ["scores.csv"], "metric": {"pattern": r"rmse=(\S+)"}}

    def add_output(builder, name):
        model = name if name.startswith("unseeded") else "another" if "redrawn" in name else "same"
        builder.add_training(digest=model).add_log("rmse=1").add_event("job_exit", node="head", status=0)
        tables = [dataclasses.replace(table, name="scores.csv") for table in reads[name].tables]
        event = copy.copy(reads[name]).set_time(builder.t + 10_000)
        event.output, event.tables = "scores.csv", tables
        builder.writer.add_event(event)
        builder.add_event("finished")

    def judge_run(name, twins=("plain",)):
        run = RecordBuilder(next(directories), [KILL] * bool(twins), workload)
        run.writer.update_metadata(runs_more_twins=True)
        add_output(run.add_failed_attempt() if twins else run, name)
        for number, twin in enumerate(itertools.islice(itertools.cycle(twins), 9), 1):
            add_output(RecordBuilder(run.writer.directory / get_twin_name(number), workload=workload), twin)
            if not find_pending_result(Record(run.writer.directory)):
                break
        return run.judge_run(), len(Record(run.writer.directory).twins)

    return judge_run


@pytest.mark.parametrize(
    "name",
    [
        "plain",
        "reordered",
        "four_decimals",
        "four_digits",
        "doubles",
        "spreadsheet",
        "latin1",
        "bzip2",
        "gzip",
        "parquet",
        "sqlite",
        "json_lines",
        "json_records",
        "json_split",
        "dask",
        "spark",
        "hive",
        "redrawn_plain",
        "redrawn_reordered",
        "old_redrawn_plain",
    ],
)
def test_equal_scores_match_with_one_twin_in_any_format(judge_output, name):
    judgement, twin_count = judge_output(name)
    assert (judgement.verdict, twin_count) == ("recovered", 1), judgement.reason


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [
        ("missing", "there is no scores.csv in the head's working directory or the shared directory"),
        ("empty", "scores.csv is empty"),
        ("cut", "scores.csv.gz cannot be read"),
        ("header_only", "scores.csv has 0 rows, and the twins' 2,000"),
        ("lost_one", "scores.csv has 1,999 rows, and the twins' 2,000"),
        ("doubled", "has 2,003 rows, and the twins' 2,000: some are duplicates"),
        ("lost_and_doubled", "repeats some rows and lacks others"),
        ("other_ids", "`id` differs in about 10 of 2,000"),
        ("shuffled", "in `score`: it has the same values, but not for the same `id`"),
        ("one_score_off", "in `score`, by 0.00224 for the same `id`"),
        ("a_little_stale", "scores.csv differs from the twins' in `"),
        ("no_scores", "numbers under `score` in 0 rows, and the twins' in 2,000"),
        ("redrawn_shuffled", "scores.csv differs from the twins' in `score`"),
        ("redrawn_zeros", "differs from the twins' in `score`"),
        ("redrawn_stale", "standard deviation"),
        ("old_redrawn_a_little_stale", "written before the last training ended"),
        ("redrawn_lost_half", "has 1,000 rows"),
        ("redrawn_doubled", "some are duplicates"),
        ("redrawn_lost_and_doubled", "repeats some rows"),
        ("redrawn_blank_scores", "numbers under `score` in 1,900 rows"),
    ],
)
def test_corrupt_output_is_wrong_with_specific_reason(judge_output, name, expected_text):
    judgement, twin_count = judge_output(name)
    assert judgement.verdict == "wrong" and expected_text in judgement.reason, judgement.reason
    assert twin_count == (1 if name in ("missing", "empty", "cut") else 3)


@pytest.mark.parametrize("name", ["redrawn_a_little_stale", "redrawn_lost_one"])
def test_difference_explainable_by_model_is_diverged(judge_output, name):
    judgement, _ = judge_output(name)
    assert judgement.verdict == "diverged" and "`workload.ignore`" in judgement.reason


@pytest.mark.parametrize("layout", ["headless", "indexed", "two_ids", "array", "json_index", "json_columns"])
def test_rows_are_paired_by_any_unique_key(judge_output, layout):
    assert judge_output(f"{layout}_reordered", [layout])[0].verdict == "recovered"
    assert judge_output(f"{layout}_shuffled", [layout])[0].verdict == "wrong"


@pytest.mark.parametrize(
    ("name", "twins", "verdict"),
    [
        ("redrawn_top", ["top"], "recovered"),
        ("redrawn_flagged", ["flagged"], "recovered"),
        ("redrawn_metrics", ["metrics"], "recovered"),
        ("slow_metrics", ["metrics"], "recovered"),
        ("bad_metrics", ["metrics"], "wrong"),
        ("bare_array_reordered", ["bare_array"], "wrong"),
        ("bare_array", ["bare_array_reordered", "bare_array"], "recovered"),
        ("bare_array_stale", ["bare_array"], "wrong"),
        ("unseeded_9", UNSEEDED_TWINS, "recovered"),
        ("redrawn_shuffled", UNSEEDED_TWINS, "wrong"),
        ("redrawn_sqlite_shuffled", ["sqlite"], "wrong"),
        ("redrawn_rolled", ["unseeded_0", "unseeded_noisy", "unseeded_0"], "wrong"),
        ("redrawn_a_little_stale", UNSEEDED_TWINS, "wrong"),
        ("redrawn_lost_half", UNSEEDED_TWINS, "wrong"),
        ("sampled_9", SAMPLED_TWINS, "recovered"),
        ("lost_half", SAMPLED_TWINS, "wrong"),
        ("stamped_9", TIMESTAMPED_TWINS, "recovered"),
        ("stamped_shuffled", TIMESTAMPED_TWINS, "wrong"),
        ("other_model", ["model"], "recovered"),
        ("text", ["text"], "recovered"),
        ("other_text", ["text"], "wrong"),
        ("other_report", ["report"], "wrong"),
    ],
)
def test_only_values_constant_across_twins_are_compared(judge_output, name, twins, verdict):
    judgement, _ = judge_output(name, twins)
    assert judgement.verdict == verdict, judgement.reason


@pytest.mark.parametrize(
    ("name", "twin", "verdict", "expected_text"),
    [
        ("wide_shuffled", "wide", "wrong", "`score`"),
        ("long_lists_shuffled", "long_lists", "wrong", "`scores.500`"),
        ("utf16", "utf16", "recovered", "identical"),
        ("utf16_reordered", "utf16", "inconclusive", "write it in UTF-8"),
        ("dump_reordered", "dump", "recovered", "identical"),
        ("other_dump", "dump", "inconclusive", "a model file or dump"),
        ("other_calibrator", "calibrator", "inconclusive", "a model file or dump"),
        ("other_line", "line", "inconclusive", "no rows to compare"),
        ("too_wide", "too_wide", "recovered", "identical"),
        ("too_wide_shuffled", "too_wide", "inconclusive", "exceeds the limit of 1,000 columns"),
        ("large_json_shuffled", "large_json", "wrong", "other bytes"),
        ("redrawn_large_json_shuffled", "large_json", "inconclusive", "the limit of 32,000,000 characters"),
    ],
)
def test_content_over_limit_is_compared_or_limit_is_reported(judge_output, name, twin, verdict, expected_text):
    judgement, _ = judge_output(name, [twin])
    assert judgement.verdict == verdict and expected_text in judgement.reason, judgement.reason


def test_without_faults_output_only_has_to_exist(judge_output):
    assert [judge_output(name, ())[0].verdict for name in ("shuffled", "missing", "empty")] == [
        "passed",
        "wrong",
        "wrong",
    ]


def test_output_missing_in_twin_is_inconclusive(judge_output):
    judgement, _ = judge_output("missing", ["missing"])
    assert judgement.verdict == "inconclusive"
    assert judgement.reason.startswith("`outputs` names scores.csv, which the job does not write even without faults")
    assert not any("wrong" in line for line in judgement.evidence)


def test_summary_is_small_and_contains_no_secret(reads):
    line = encode_message(reads["secret"])
    assert "[secret]" in line and not any(secret in line for secret in SECRETS)
    for output in reads.values():
        column_count = sum(len(table.columns) for table in output.tables)
        assert len(encode_message(output)) < max(1_000_000, 12_000 * column_count)
