"""A failure's reason is its root cause."""

import pytest

from tests.record_builder import RESET, RESET_ERROR
from windthrow.checker.analysis.causes import normalize_error
from windthrow.record.reader import Record

RETRY_TRACEBACK = """\
Traceback (most recent call last):
  File "/windthrow/stack/lib/python3.11/site-packages/lightgbm_ray/main.py", line 1, in train
RuntimeError: A Ray actor died during training and the maximum number of retries (0) is exhausted."""


def test_library_error_takes_precedence_over_wrapper(create_run):
    run = create_run(RESET)
    run.create_twin().add_training().exit_job()
    fits = run.start_attempt()
    judgement = (
        run.add_rounds(fits, 10)
        .inject_fault()
        .end_fits(fits, "raised", error=RESET_ERROR)
        .add_log(RETRY_TRACEBACK)
        .exit_job(1)
        .judge_run()
    )
    assert (judgement.verdict, judgement.reason) == ("failed", f"{RESET_ERROR} (rank 0 on worker-0, round 10)")
    assert "retries (0) is exhausted" in judgement.evidence[0]


def test_killed_rank_takes_precedence_over_peer_error(create_faulted_run):
    judgement = create_faulted_run().add_failed_attempt().add_log(RETRY_TRACEBACK).exit_job(1).judge_run()
    assert judgement.reason == "rank 1 on worker-1 died at round 10 (kill rank 1 at round 10)"
    assert judgement.cause == "a rank was killed, then RuntimeError"


def test_ignored_exit_handler_error_is_not_the_cause(create_faulted_run):
    ignored_error = (
        'Exception ignored in atexit callback: <function f>\nTraceback:\n  File "util.py", line 3\nTypeError: no'
    )
    assert (
        create_faulted_run()
        .add_failed_attempt()
        .add_log(RETRY_TRACEBACK)
        .add_log(ignored_error)
        .exit_job(1)
        .judge_run()
        .cause
        == "a rank was killed, then RuntimeError"
    )


@pytest.mark.parametrize("line", ["PC: @     0x7f45da928fa8  (unknown)  accept4", "INFO:root:closing", "WARNING: slow"])
def test_line_interleaved_with_traceback_is_not_the_error(create_faulted_run, line):
    output = RETRY_TRACEBACK.replace("\nRuntimeError", f"\n{line}\nRuntimeError")
    assert (
        create_faulted_run().add_failed_attempt().add_log(output).exit_job(1).judge_run().cause
        == "a rank was killed, then RuntimeError"
    )


def test_error_after_ignored_error_is_parsed(create_faulted_run):
    ignored_error = 'Exception ignored in: <function f>\nTraceback:\n  File "util.py", line 3\nsocket.timeout: no'
    assert (
        create_faulted_run()
        .add_failed_attempt()
        .add_log(ignored_error)
        .add_log(RETRY_TRACEBACK)
        .exit_job(1)
        .judge_run()
        .cause.endswith("then RuntimeError")
    )


def test_error_before_training_takes_precedence_over_peer_error(create_run):
    run = create_run()
    fit = {
        "library": "xgboost",
        "params": "a",
        "group": "g",
        "rank": 0,
        "world": 2,
        "team": None,
        "pid": 1,
        "thread": 1,
    }
    run.add_event("fit_start", fit="1", node="worker-0", round=0, planned=5, **fit)
    run.end_fits(["1"], "raised", error="XGBoostError: Allreduce failed")
    run.add_log('Traceback:\n  File "main.py", line 7\nRuntimeError: no label', "worker-1", "workers").add_log(
        RETRY_TRACEBACK
    )
    assert run.exit_job(1).judge_run().reason == "RuntimeError: no label, at main.py:7"


@pytest.mark.parametrize("last_error", [RESET_ERROR, "ray.exceptions.ActorDiedError: it died"])
def test_secondary_error_of_kill_is_not_in_the_cause(create_faulted_run, last_error):
    run = create_faulted_run().add_failed_attempt().add_log(f'Traceback:\n  File "job.py", line 1\n{last_error}')
    assert run.exit_job(1).judge_run().cause == "a rank was killed"


def test_rank_over_memory_cap_reports_out_of_memory(create_run):
    run = create_run()
    fits = run.start_attempt()
    run.add_rounds(fits, 3).add_event("out_of_memory", node="worker-1", enforcer="agent").end_fits(fits[1:], "gone")
    judgement = run.exit_job(1).judge_run()
    assert (judgement.verdict, judgement.cause) == ("failed", "out of memory")
    assert any("the agent killed" in line for line in judgement.evidence)


def test_recovered_error_is_not_the_cause_of_later_failure(create_faulted_run):
    run = (
        create_faulted_run()
        .add_failed_attempt()
        .add_training(5, 25)
        .add_log('Traceback:\n  File "job.py", line 9\nKeyError: 3')
    )
    assert run.exit_job(1).judge_run().reason == "KeyError: 3, at job.py:9"


PACKAGES = "/windthrow/stack/lib/python3.11/site-packages"
CHAIN_MARKER = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
MISSING_FILE_ERROR = "XGBoostError: Opening /windthrow/shared/tracker/model.json failed: No such file or directory"
KILL_REASON = "rank 1 on worker-1 died at round 10 (kill rank 1 at round 10)"


def format_traceback(error, source="load()", raised_in=None):
    frames = ['"/windthrow/work/job.py", line 30, in <module>\n    main()']
    frames += [f'"/windthrow/work/lib/fit.py", line 7, in main\n    {source}']
    frames += [f'"{PACKAGES}/{raised_in}", line 1, in f\n    raise error'] if raised_in else []
    return "\n".join(["Traceback (most recent call last):", *(f"  File {frame}" for frame in frames), error])


RESET_TRACE = format_traceback(RESET_ERROR, raised_in="lightgbm/basic.py")


@pytest.mark.parametrize("prefix", ["", f"{RESET_TRACE}\n", RESET_TRACE + CHAIN_MARKER])
@pytest.mark.parametrize(
    ("error", "options"),
    [
        (MISSING_FILE_ERROR, {"raised_in": "xgboost/core.py"}),
        ("AttributeError: 'NoneType' object has no attribute 'save_model'", {}),
        ("FileNotFoundError: no checkpoint", {"source": "raise FileNotFoundError('no checkpoint')"}),
    ],
)
def test_independent_error_after_fault_is_the_cause(create_faulted_run, prefix, error, options):
    judgement = (
        create_faulted_run()
        .add_failed_attempt()
        .add_log(prefix + format_traceback(error, **options))
        .exit_job(1)
        .judge_run()
    )
    assert (judgement.reason, judgement.cause) == (f"{error}, at lib/fit.py:7", normalize_error(error))


def test_worker_error_is_extracted_from_engine_wrapper(create_faulted_run):
    run = (
        create_faulted_run()
        .add_failed_attempt()
        .add_log(format_traceback("ray.exceptions.RayTaskError(KeyError): ray::f()", raised_in="ray/w.py"))
    )
    run.add_log('  File "/windthrow/work/job.py", line 12, in f\n    state["round"]\nKeyError: \'round\'')
    assert run.exit_job(1).judge_run().reason == "KeyError: 'round', at job.py:12"


@pytest.mark.parametrize(
    "output",
    [
        RESET_TRACE,
        format_traceback(
            "XGBoostError: [10:00:00] a.cc:83:\n- [b.cc:1|10:00:00]: Allreduce failed.", "f()", "xgboost/core.py"
        ),
        format_traceback("distributed.scheduler.KilledWorker: a task", raised_in="distributed/client.py"),
        format_traceback("RuntimeError: Missing required workers", raised_in="xgboost/dask/__init__.py"),
        format_traceback("RuntimeError: gave up", "raise RuntimeError('gave up')"),
        RESET_TRACE + CHAIN_MARKER + format_traceback("Failed: gave up", "raise Failed('gave up')"),
        f'{RESET_TRACE}\nException ignored in:\nTraceback (\n  File "{PACKAGES}/a.py", line 1, in __del__\nKeyError: 1',
    ],
)
def test_secondary_error_keeps_fault_as_reason_and_adds_user_line(create_faulted_run, output):
    judgement = create_faulted_run().add_failed_attempt().add_log(output).exit_job(1).judge_run()
    assert judgement.reason.startswith(f"{KILL_REASON}; the job ended with ")
    assert judgement.reason.endswith(", at lib/fit.py:7")
    assert judgement.cause.startswith("a rank was killed")


@pytest.mark.parametrize(("has_restart", "cause"), [(True, "a restart crashed"), (False, "a rank was killed")])
def test_worker_crash_is_the_cause_only_after_new_work(create_faulted_run, has_restart, cause):
    run = create_faulted_run().add_failed_attempt()
    if has_restart:
        run.add_event("work_start", after=5, node="worker-0")
    run.advance_time(1).add_log("Fatal Python error: Segmentation fault", node="worker-0", source="workers")
    assert run.exit_job(1).judge_run().cause == cause


def test_restart_error_is_the_cause_even_if_wrapper_omits_it(create_faulted_run):
    run = (
        create_faulted_run()
        .add_failed_attempt()
        .advance_time(15)
        .add_log(format_traceback("XGBoostError: Expecting: EOF"), node="worker-0", source="workers")
    )
    run.add_log(format_traceback("ray.train.WorkerGroupError: Training failed", raised_in="ray/train/trainer.py"))
    assert run.exit_job(1).judge_run().reason == "XGBoostError: Expecting: EOF, at lib/fit.py:7"


def test_engine_abort_during_s3_outage_reports_controller_error(create_run):
    run = create_run({"kind": "kill", "node": "s3", "at": {"round": 10}}, services=["s3"])
    run.create_twin().add_training().exit_job()
    fits = run.start_attempt()
    error = "ray.train.ControllerError: Training failed due to controller error:\nCould not connect to server"
    run.add_rounds(fits, 10).inject_fault().end_fits(fits, "gone").add_log(
        format_traceback(error, raised_in="ray/train/trainer.py")
    )
    assert run.exit_job(1).judge_run().reason == "ControllerError: Could not connect to server, at lib/fit.py:7"


def test_crash_after_fault_is_appended_to_reason(create_faulted_run):
    assert (
        create_faulted_run().add_failed_attempt().advance_time(5).exit_job(-6).judge_run().reason
        == f"{KILL_REASON}; then the job was killed by SIGABRT"
    )


def test_exception_chain_reports_first_error(create_run):
    run = create_run().add_log('Traceback:\n  File "job.py", line 1\nValueError: harmless, and only logged')
    run.add_log('Traceback:\n  File "job.py", line 2\nKeyError: 3\n\nDuring handling of the above exception, another:')
    run.add_log('Traceback:\n  File "job.py", line 3\njob.Stop: gave up')
    assert (
        run.exit_job(1).judge_run().reason == "KeyError: 3, at job.py:2; the job ended with Stop: gave up, at job.py:3"
    )


def test_exit_without_traceback_reports_last_output(create_run):
    assert (
        create_run()
        .add_log("no such table")
        .exit_job(4)
        .judge_run()
        .reason.endswith("status 4; its last output: no such table")
    )


def test_driver_killed_during_training_is_the_cause(create_run):
    run = create_run()
    assert run.add_rounds(run.start_attempt(), 3).exit_job(-9).judge_run().reason == "the job was killed by SIGKILL"


@pytest.mark.parametrize(
    ("first_error", "second_error"),
    [
        (RESET_ERROR, RESET_ERROR.replace("recv", "send")),
        ("OSError: 10.78.0.2:4411 refused 0x7f3a", "OSError: 10.78.0.3:5000 refused 0x11bc"),
        ("ValueError: actor 9f3ab01 in /tmp/ray/a is gone", "ValueError: actor a77c1d0 in /tmp/ray/b is gone"),
    ],
)
def test_normalization_removes_run_specific_values(first_error, second_error):
    assert normalize_error(first_error) == normalize_error(second_error)


def test_normalization_keeps_errno():
    assert normalize_error(RESET_ERROR) != normalize_error(RESET_ERROR.replace("104", "32"))


@pytest.mark.parametrize(
    ("expect", "is_met"),
    [
        ("recovered", True),
        (["failed", "recovered"], True),
        ("failed", False),
        ({"contains": "a (b)"}, True),
        ({"contains": ["a (b)", "c"]}, False),
        ({"matches": r"^a \(.\)$"}, True),
        ({"matches": "^b"}, False),
        ({"max_rounds_redone": 5, "max_recovery": "15s"}, True),
        ({"max_rounds_redone": 4}, False),
        ({"max_recovery": "13s"}, False),
    ],
)
def test_expect_keys_determine_as_expected(create_faulted_run, expect, is_met):
    run = create_faulted_run(expect=expect).add_failed_attempt().add_log("a (b)", node="worker-1", source="workers")
    judgement = run.advance_time(14).add_training(5, 25).exit_job().judge_run()
    assert (judgement.verdict, judgement.as_expected) == ("recovered", is_met)


@pytest.mark.parametrize(
    "log_template", ["Worker process {pid} was killed by signal 11", "*** SIGSEGV received at time=1 ***"]
)
def test_crashed_rank_reports_its_signal(create_run, log_template):
    run = create_run().add_failed_attempt(fault=None)
    pid = max(fit.start.pid for fit in Record(run.writer.directory).history.fits.values() if fit.node == "worker-1")
    judgement = run.add_log(log_template.format(pid=pid), "worker-1", "workers").exit_job(1).judge_run()
    assert (judgement.reason, judgement.cause) == ("rank 1 on worker-1 died at round 10, of SIGSEGV", "a rank died")
