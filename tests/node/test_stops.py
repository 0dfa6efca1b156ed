"""The probe distinguishes deliberate stops by the job from errors and library calls. This file acts as the job."""

import json
import os
import pickle
import signal
import subprocess

import psutil
import pytest

from windthrow.node.probe import stops


class PrunedError(Exception):
    pass


def raise_error(error):
    raise error


def raise_in_handler():
    try:
        os.stat("/no/such/file")
    except OSError:
        raise PrunedError from None


def is_deliberate(callback):
    try:
        callback()
    except BaseException as error:
        return stops.is_deliberate(error)


@pytest.mark.parametrize(
    ("callback", "expected"),
    [
        (lambda: raise_error(PrunedError()), True),
        (lambda: raise_error(TimeoutError("the budget is spent")), True),
        (lambda: raise_error(RuntimeError("a bad shard")), False),
        (lambda: raise_error(psutil.Error()), False),
        (lambda: next(iter(())), False),
        (lambda: json.loads("{"), False),
        (raise_in_handler, False),
    ],
)
def test_only_direct_raise_of_stop_exception_is_deliberate(callback, expected):
    assert is_deliberate(callback) is expected
    try:
        raise_error(OSError("an earlier training's"))
    except OSError:
        assert is_deliberate(callback) is expected


@pytest.fixture
def reported_calls(monkeypatch):
    calls = []
    for name in ("kill", "killpg"):
        monkeypatch.setattr(os, name, getattr(os, name))
    monkeypatch.setattr(stops, "_report_stop", calls.append)
    stops.instrument_signals()
    return calls


def test_sigterm_to_child_is_reported_but_signal_zero_is_not(reported_calls):
    with subprocess.Popen(["sleep", "60"]) as child:
        os.kill(child.pid, 0)
        assert reported_calls == []
        child.terminate()
    assert (reported_calls, child.returncode) == (["os.kill"], -signal.SIGTERM)


def test_kill_by_installed_package_is_not_reported(reported_calls):
    with subprocess.Popen(["sleep", "60"]) as child:
        exec(compile("child.kill()", "/lib/site-packages/distributed/nanny.py", "exec"), {"child": child})
    assert (reported_calls, child.returncode) == ([], -signal.SIGKILL)


def test_instrumented_function_is_picklable(reported_calls):
    assert pickle.loads(pickle.dumps(os.kill)) is os.kill
