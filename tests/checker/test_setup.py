"""A missing prerequisite produces a hint, and a cluster that is too small is not reported as a job failure."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.record_builder import KILL
from windthrow.checker.analysis import capacity, obstacles
from windthrow.cluster.plan import ClusterSpec
from windthrow.node.protocol.reports import ResourceRequest
from windthrow.record.reader import Record


def format_traceback(error, file="/windthrow/work/job.py"):
    return f'Traceback (most recent call last):\n  File "{file}", line 3, in <module>\n    work()\n{error}'


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (format_traceback("FileNotFoundError: [Errno 2] No such file or directory: 'a b.csv'"), ("file", "a b.csv")),
        (format_traceback("FileNotFoundError: /windthrow/data/x.csv not found."), ("file", "../data/x.csv")),
        (format_traceback("FileNotFoundError: /tmp/home/rows"), ("file", "~/rows")),
        (
            format_traceback("AnalysisException: Path does not exist: file:/windthrow/work/rows. SQLSTATE"),
            ("file", "rows"),
        ),
        (format_traceback("OSError: Cannot save file into a non-existent directory: 'out'"), ("file", "out")),
        (format_traceback("OSError: [Errno 30] Read-only file system: 'data/x'"), ("read_only", "data/x")),
        (format_traceback("ModuleNotFoundError: No module named 'shap'"), ("module", "shap")),
        (format_traceback("KeyError: 'RUN_ID'", "<frozen os>"), ("variable", "RUN_ID")),
        (format_traceback("KeyError: 'label'"), None),
        (
            format_traceback("URLError: <urlopen error [Errno -3] Temporary failure in name resolution>"),
            ("download", ""),
        ),
        (format_traceback("OSError: When reading bucket 'iris': AWS Error NETWORK_CONNECTION"), ("bucket", "iris")),
        (
            "job.py: error: the following arguments are required: --rows",
            ("usage", "the following arguments are required: --rows"),
        ),
        ("RuntimeError: Unable to set up cluster storage\n  storage_fs_path='/data/runs'", ("unshared", "/data/runs")),
    ],
)
def test_missing_prerequisite_is_parsed_from_error(create_run, output, expected):
    assert obstacles.find_obstacle(Record(create_run().add_log(output).exit_job(1).writer.directory)) == expected


def test_missing_file_after_fault_has_no_hint(create_faulted_run):
    run = (
        create_faulted_run()
        .add_failed_attempt()
        .add_log(format_traceback("FileNotFoundError: [Errno 2] No such file or directory: 'x'"))
        .exit_job(1)
    )
    assert not [line for line in run.judge_run().evidence if line.startswith("hint")]


def test_missing_file_in_shared_directory_has_no_hint(create_run):
    error = format_traceback(
        "FileNotFoundError: [Errno 2] No such file or directory: '/windthrow/shared/run/model.json'"
    )
    assert obstacles.find_obstacle(Record(create_run().add_log(error).exit_job(1).writer.directory)) is None


def test_run_reports_twin_hint(create_run):
    run, error = create_run(KILL), format_traceback("ModuleNotFoundError: No module named 'shap'")
    run.create_twin().add_log(error).exit_job(1)
    assert any(
        line.startswith("hint: no node has the module shap")
        for line in run.add_log(error).exit_job(1).judge_run().evidence
    )


def test_job_waiting_for_resources_is_not_hung(create_run):
    run = (
        create_run()
        .add_event("room_asked", cpus=[2, 2, 2])
        .add_idle_samples(90)
        .add_event("stall", seconds=90, window=90)
        .add_event("finished")
    )
    assert (run.judge_run().verdict, run.judge_run().reason[-36:]) == (
        "inconclusive",
        "set `cluster: {workers: 3, cpus: 2}`",
    )


def test_job_that_trained_with_fewer_resources_can_fail(create_run):
    assert (
        create_run().add_event("room_asked", cpus=[2, 2, 2]).add_training().exit_job(1).judge_run().verdict == "failed"
    )


def test_job_failure_is_not_attributed_to_missing_loader_cpu(create_run):
    assert (
        create_run().add_event("room_asked", cpus=[2, 2], loads_by_tasks=True).exit_job(1).judge_run().verdict
        == "failed"
    )


RESOURCE_REQUESTS = st.builds(
    ResourceRequest,
    st.builds(lambda cpus, bundle_count: [cpus] * bundle_count, st.sampled_from([0.5, 1, 2, 8]), st.integers(1, 16)),
    spread=st.sampled_from(["no", "if possible", "always"]),
    loads_by_tasks=st.booleans(),
)


@given(st.lists(RESOURCE_REQUESTS, max_size=3))
def test_sufficient_cluster_schedules_all_requests_and_is_stable(requests):
    cluster = capacity.find_sufficient_cluster(requests, ClusterSpec())
    assert all(capacity.can_schedule(request, cluster) for request in requests)
    assert capacity.find_sufficient_cluster(requests, cluster) == cluster
