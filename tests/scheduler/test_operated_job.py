"""How a RayJob's status changes map to job events."""

import pytest

from windthrow.kuberay.job_status import JobTracker
from windthrow.kuberay.rayjob import RayJobStatus
from windthrow.node.protocol.events import OperatorEvent

BEGIN_RUN, LOSE_HEAD = JobTracker.begin_run, JobTracker.handle_head_loss
NOT_STARTED, RUNNING, SUCCEEDED = ("Running", ""), ("Running", "RUNNING"), ("Complete", "SUCCEEDED")
CRASHED = ("FAILED", "AppFailed", "Job entrypoint command failed with exit code -9, last logs:\nexit code 7")
NOT_SUBMITTED = ("SubmissionFailed", "BackoffLimitExceeded")


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([BEGIN_RUN, RUNNING, ("Running", "SUCCEEDED"), SUCCEEDED, SUCCEEDED], [("job_settled", 0)]),
        ([BEGIN_RUN, RUNNING, ("Complete", "STOPPED")], [("job_settled", 1)]),
        ([BEGIN_RUN, NOT_STARTED, ("Failed", *CRASHED)], [("job_settled", -9)]),
        (
            [BEGIN_RUN, RUNNING, ("Retrying", *CRASHED), NOT_STARTED, BEGIN_RUN, SUCCEEDED],
            [("job_exit", -9), ("job_settled", 0)],
        ),
        # The cluster itself reports a lost head immediately.
        ([BEGIN_RUN, RUNNING, LOSE_HEAD, BEGIN_RUN, SUCCEEDED], [("job_settled", 0)]),
        ([BEGIN_RUN, RUNNING, LOSE_HEAD, ("Retrying", "RUNNING", *NOT_SUBMITTED)], []),
        ([BEGIN_RUN, RUNNING, LOSE_HEAD, ("Failed", "RUNNING", *NOT_SUBMITTED)], [("job_settled", None)]),
        # The job causes none of these.
        ([BEGIN_RUN, NOT_STARTED, ("Failed", "", *NOT_SUBMITTED)], [("error", None)]),
        ([BEGIN_RUN, NOT_STARTED, ("Retrying", "FAILED", "JobStatusCheckTimeoutExceeded")], [("error", None)]),
        ([BEGIN_RUN, NOT_STARTED, LOSE_HEAD, SUCCEEDED], [("error", None)]),
        ([("ValidationFailed", "", "ValidationFailed", "no")], [("error", None)]),
    ],
)
def test_rayjob_statuses_map_to_end_events(steps, expected):
    job, events = JobTracker(), []
    for step in steps:
        if callable(step):
            step(job)
        else:
            events += job.handle_status(RayJobStatus(*step[:2], "cluster", *step[2:]))
    assert [
        (event.kind, getattr(event, "status", None)) for event in events if not isinstance(event, OperatorEvent)
    ] == expected
