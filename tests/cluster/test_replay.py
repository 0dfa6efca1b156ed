"""Capture and replay on the real libraries: what distribution itself breaks is `wrong` without any fault."""

import json
import re
from pathlib import Path

import pytest

from windthrow.node.protocol.replay import ReferenceCompared, ShardsSuspect
from windthrow.record.reader import Record

SCRIPT = Path(__file__).with_name("jobs") / "forked_ranks.py"
HEALTHY_CASES = [
    "custom_functions",
    "warm_start_with_schedule",
    "large_matrix",
    "weighted_rare_class",
    "frequent_row",
    "weights_on_one_rank",
]


@pytest.fixture
def run_cases(run_scenario):
    def run(*cases, **workload):
        scenario = {
            "stack": "dask-latest",
            "cluster": {"engine": "dask", "workers": 1},
            "workload": {"script": str(SCRIPT), "args": cases, **workload},
        }
        return run_scenario(json.dumps(scenario, indent=1)).only_run

    return run


def list_messages(run, code):
    return [finding["message"] for finding in run["findings"] if finding["code"] == code]


@pytest.mark.slow
def test_unusual_healthy_trainings_are_compared_and_pass(run_cases):
    cases = [f"{library}:{name}" for library in ("xgboost", "lightgbm") for name in HEALTHY_CASES]
    run = run_cases(*cases, "xgboost:empty_shard", "xgboost:local_query_ids", "lightgbm:similar_class_weights")
    events = (Path(run["dir"]) / "events.jsonl").read_text()
    hazards = ["rank_metrics_differ", "worker_without_rows", "query_ids_shared"]
    assert [finding["code"] for finding in run["findings"]] == ["completed", *hazards], run
    assert events.count('"kind": "reference_compared"') == len(cases) + 3
    assert events.count('"is_sample": true') == 4


@pytest.mark.slow
def test_only_overlapping_or_differently_encoded_shards_are_suspect(run_cases):
    names = "random_shards", "overlapping_shards", "frequent_values", "local_integer_codes"
    history = Record(Path(run_cases(*(f"xgboost:{name}" for name in names))["dir"])).history
    suspects = {report.subject for report in history.get_events(ShardsSuspect)}
    is_suspect = [any(fit.start.fit in suspects for fit in attempt.fits) for attempt in history.attempts]
    assert is_suspect == [False, True, False, True]


@pytest.mark.slow
def test_sample_keeps_whole_queries_and_is_checked(run_cases):
    cases = [f"{library}:{name}" for library in ("xgboost", "lightgbm") for name in ("sampled_ranking", "large_matrix")]
    run = run_cases(*cases, "xgboost:quantile_matrix", "xgboost:empty_shard", sample="5%")
    record = Record(Path(run["dir"]))
    assert run["verdict"] == "passed", run
    assert [training.last_attempt.row_count for training in record.history.trainings[:2]] == [120_000, 160_000]
    row_counts = [report.row_count for report in record.history.get_events(ReferenceCompared)]
    assert len(row_counts) == 6 and all(5000 < count < 9000 for count in row_counts[:5]), row_counts
    log = (record.directory / "logs/head/job.log").read_text()
    assert set(re.findall(r"rows in queries of (\{.*?})", log)) == {"{6}"}


@pytest.mark.slow
def test_suspect_shards_start_runs_on_one_worker(run_scenario):
    workload = {"script": str(SCRIPT.with_name("scales_shards.py")), "args": ["train_on_dask"]}
    scenario = {"stack": "dask-latest", "cluster": {"engine": "dask"}, "workload": workload}
    run = run_scenario(json.dumps(scenario, indent=1)).only_run
    assert run["findings"][0]["code"] == "worse_than_one_worker", run


def test_reference_finds_harm_and_its_cause(run_cases):
    run = run_cases("lightgbm:sorted_rows", "lightgbm:quantized_gradients")
    layout_message, parameter_message = list_messages(run, "worse_than_single_process")
    assert run["verdict"] == "wrong"
    assert "shuffling the rows fixes it" in layout_message
    assert "without its `use_quantized_grad`" in parameter_message


@pytest.mark.slow
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_ranks_that_disagree_are_wrong(run_cases, library):
    run = run_cases(
        *(f"{library}:{name}" for name in ("local_categories", "reordered_columns", "other_learning_rates"))
    )
    categories, columns, config = list_messages(run, "rank_inputs_differ")
    assert "the categories of `city`" in categories
    assert "different columns, from `a` on" in columns
    assert "0.03 and 0.3" in config


@pytest.mark.slow
def test_class_weights_of_unlike_shards_are_wrong(run_cases):
    [message] = list_messages(run_cases("lightgbm:local_class_weights"), "rank_inputs_differ")
    assert "each rank balances the classes of its own shard" in message


@pytest.mark.slow
def test_partial_metrics_and_split_queries_are_wrong(run_cases):
    run = run_cases("lightgbm:skewed_validation", "xgboost:skewed_validation", "xgboost:split_queries")
    assert [message.split()[2] for message in list_messages(run, "metric_misreported")] == ["valid_0", "valid"]
    assert "250 of its 250 queries" in list_messages(run, "queries_split")[0]
