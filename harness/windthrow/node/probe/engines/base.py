"""What each engine's file exports as `HOOKS`, and the reports that the engines' hooks share."""

from __future__ import annotations

import functools
import threading
from contextlib import closing
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from ...protocol.reports import ResourceRequest, TrainerCalled, WorkStart
from .. import frames
from ..connection import AgentConnection, send_report
from ..wrapping import make_hook

_POLL_INTERVAL = 0.1
_sent_reports: set[str] = set()
Hook = Callable[[Any], None]
"""Instruments a module that has just been imported."""


class EngineHooks(NamedTuple):
    """Keyed by module name. The first three fields apply in this order, so the last wrapper is outermost."""

    stop_calls: Mapping[str, Sequence[str]]
    """The functions and methods with which a job stops work deliberately. See `stops`."""
    observers: Sequence[tuple[str, Hook]]
    """They report the job's work (tasks, data or an actor in a worker), trainers, resource requests and checkpoints."""
    adoption: Mapping[str, Hook]
    """They redirect the job to the test cluster, and apply only if that runs this engine. See `adopt`."""
    get_fit_fields: Callable[[str], Mapping[str, Any]] = lambda library: {}
    """Returns the fields of `FitStart` that only this engine knows, for a fit of `library` in this process."""


def send_if_new(report: ResourceRequest | TrainerCalled) -> None:
    """Send `report` unless this process has sent an equal one: a search repeats its calls."""
    if repr(report) not in _sent_reports:
        _sent_reports.add(repr(report))
        send_report(report)


def report_and_call(trainer: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    send_if_new(TrainerCalled(trainer, frames.find_job_line()))
    return function(*args, **kwargs)


def make_trainer_hook(trainer: str, owners: str, function: str) -> Hook:
    """Return a hook that reports each call of `function` as a call of `trainer`. See `make_hook` for `owners`."""
    return make_hook(owners, **{function: functools.partial(report_and_call, trainer)})


def start_polling(has_work: Callable[[], bool]) -> None:
    """Keep a connection open while `has_work()`. A thread polls, so a million small tasks cost no more than one."""
    timer = threading.Event()

    def poll_work() -> None:
        while True:
            if has_work():
                with closing(AgentConnection()) as connection:
                    connection.send(WorkStart())
                    while not timer.wait(_POLL_INTERVAL) and has_work():
                        pass
            timer.wait(_POLL_INTERVAL)

    threading.Thread(target=poll_work, name="windthrow-probe", daemon=True).start()
