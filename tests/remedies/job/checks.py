"""The checks, pasted below a remedy's code and `with_LIBRARY.py`. Each runs in a forked process of its own."""

import contextlib
import errno
import json
import os
import pathlib
import pickle
import resource
import signal
import sys
import threading
import time
import traceback
from unittest import mock

import numpy as np

TIMEOUT = 2


class InjectedError(Exception):
    pass


@contextlib.contextmanager
def expect_error(error_type):
    try:
        yield
    except error_type:
        return
    raise AssertionError(f"expected {error_type.__name__}")


def create_round_action(round_number, action):
    """Return a function that runs `action` at its call number `round_number`, from 0."""
    calls = iter(range(10**6))
    return lambda: action() if next(calls) == round_number else None


def raise_error():
    raise InjectedError


def assert_same_model(actual, expected):
    (*actual, actual_predictions), (*expected, expected_predictions) = map(describe_model, (actual, expected))
    assert actual == expected, (actual, expected)
    np.testing.assert_allclose(actual_predictions, expected_predictions, atol=1e-4)


def train_until_error(completed_rounds, rounds, **options):
    action = create_round_action(completed_rounds, raise_error)
    with expect_error(InjectedError):
        train(rounds, [create_round_callback(lambda _: action())], **options)


def count_rounds(rounds, **options):
    """Return the model, and the number of rounds that this call trained."""
    calls = []
    return train(rounds, [create_round_callback(calls.append)], **options), len(calls)


def check_watchdog_is_quiet_after_early_stopping():
    models = [train(500, create_watchdog(TIMEOUT), stopping) for stopping in ("argument", "callback") * 10]
    time.sleep(3 * TIMEOUT)
    assert all(describe_model(model)[0] < 500 for model in models)


def check_watchdog_is_quiet_after_an_error_in_mid_round():
    try:
        train(10, create_watchdog(TIMEOUT), on_round=create_round_action(5, raise_error))
    except InjectedError:  # the traceback keeps the booster alive, and another training runs in this thread
        train(3, on_round=lambda: time.sleep(TIMEOUT))
    else:
        raise AssertionError("expected InjectedError")


def check_watchdog_allows_a_slow_start_and_slow_rounds():
    delays = iter([0, 2 * TIMEOUT, 1.5 * TIMEOUT])
    assert describe_model(train(3, create_watchdog(TIMEOUT), on_round=lambda: time.sleep(next(delays))))[0] == 3


def check_watchdog_is_picklable_after_a_training():
    callbacks = create_watchdog(TIMEOUT)
    train(1000, callbacks)
    assert len(pickle.loads(pickle.dumps(callbacks))) == len(callbacks)


def check_watchdog_ends_a_stuck_round_but_not_while_a_restart_trains():
    if (pid := os.fork()) == 0:
        is_stuck = threading.Event()
        block = create_round_action(5, lambda: (is_stuck.set(), time.sleep(300)))
        threading.Thread(target=lambda: train(10, create_watchdog(TIMEOUT), on_round=block)).start()
        is_stuck.wait()
        train(12, create_watchdog(TIMEOUT), on_round=lambda: time.sleep(TIMEOUT / 4))
        pathlib.Path("restart-finished").touch()
        time.sleep(60)
        os._exit(0)
    assert os.WEXITSTATUS(os.waitpid(pid, 0)[1]) == 1
    assert pathlib.Path("restart-finished").exists()


def check_save_writes_what_the_library_would_in_each_format():
    for model, name, load in list_saves():
        save_model(model, pathlib.Path("actual", name))
        os.makedirs("expected", exist_ok=True)
        model.save_model(f"expected/{name}")
        assert pathlib.Path("actual", name).read_bytes() == pathlib.Path("expected", name).read_bytes(), name
        np.testing.assert_array_equal(describe_model(load(f"actual/{name}"))[2], describe_model(model)[2])
    assert sorted(os.listdir("actual")) == sorted(os.listdir("expected"))


def check_save_keeps_the_old_file_when_the_last_byte_does_not_fit():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    write_atomically.__defaults__ = (0,)
    for model, name, _ in list_saves():
        model.save_model(name)
        size = os.path.getsize(name)
        pathlib.Path(name).write_text("old")
        resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1, -1))
        with expect_error((OSError, ValueError)):
            save_model(model, name)
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        assert pathlib.Path(name).read_text() == "old"
    assert not list(pathlib.Path().glob(".*"))


def check_save_works_where_there_is_no_rename():
    model, name, load = list_saves()[0]
    with mock.patch("os.replace", side_effect=OSError(errno.ENOSYS, "Function not implemented")):
        save_model(model, name)
    assert (os.listdir(), describe_model(load(name))[0]) == ([name], 3)


def check_resume_takes_round_500_over_round_90_of_1000():
    store = CheckpointDirectory("run", interval=10)
    train_until_error(505, 1000, store=store)
    model, trained_rounds = count_rounds(1000, store=store)
    assert trained_rounds == 500
    assert_same_model(model, train(1000))
    assert len(os.listdir("run")) == 3


def check_resume_keeps_early_stopping_and_schedules_at_every_round():
    for estimator in (False, True):
        for stopping in ("argument", "callback"):
            options = {"stopping": stopping, "estimator": estimator, "schedule": lambda epoch: 0.9 * 0.99**epoch}
            expected, round_count = count_rounds(300, **options)
            assert round_count < 60
            for completed_rounds in range(1, round_count, 1 + 2 * estimator):
                store = CheckpointDirectory(f"{estimator}-{stopping}-{completed_rounds}", interval=2)
                train_until_error(completed_rounds, 300, store=store, **options)
                actual, trained_rounds = count_rounds(300, store=store, **options)
                assert trained_rounds == round_count - completed_rounds // 2 * 2
                assert_same_model(actual, expected)


def check_resume_counts_from_a_warm_start_through_two_failures():
    options = {"initial_model": train(4), "store": CheckpointDirectory("run", interval=5)}
    train_until_error(7, 20, **options)
    train_until_error(14, 20, **options)
    model, trained_rounds = count_rounds(20, **options)
    assert trained_rounds == 5
    assert_same_model(model, train(20, initial_model=options["initial_model"]))


def check_resume_never_continues_a_finished_training():
    store = CheckpointDirectory("run", interval=5)
    assert [count_rounds(20, store=store)[1] for _ in range(2)] == [20, 20]


def check_resume_leaves_an_estimator_with_its_params_and_whole_history():
    store = CheckpointDirectory("run", interval=5)
    train_until_error(7, 20, store=store, estimator=True, stopping="argument")
    actual, expected = (train(20, estimator=True, stopping="argument", store=used) for used in (store, None))
    assert repr(actual.get_params()) == repr(expected.get_params())
    np.testing.assert_allclose(get_history(actual), get_history(expected), rtol=1e-5)


def check_resume_returns_the_model_if_only_the_last_write_fails():
    write_atomically.__defaults__ = (0,)
    pathlib.Path("file").touch()
    assert describe_model(train(3, store=CheckpointDirectory("file/run", interval=5)))[0] == 3


def check_resume_skips_every_truncation_of_a_checkpoint():
    store = CheckpointDirectory("run", interval=1)
    train_until_error(2, 5, store=store)
    older = pathlib.Path("run/resume-1", MODEL_NAME).read_bytes()
    for path in pathlib.Path("run/resume-2").iterdir():
        content = path.read_bytes()
        for length in reversed(range(len(content))):
            os.truncate(path, length)
            assert store.load(MODEL_NAME, 5)[0] == older, (path, length)
        path.unlink()
        assert store.load(MODEL_NAME, 5)[0] == older
        path.write_bytes(content)
    os.truncate(pathlib.Path("run/resume-2", MODEL_NAME), 4096 // 8)
    model, trained_rounds = count_rounds(5, store=store)
    assert trained_rounds == 4
    assert_same_model(model, train(5))


def run_checks(prefix):
    """Write each check's output and exit status to results.json. The watchdog's checks mostly sleep, so all overlap."""
    pids = {}
    for name in [name for name in globals() if name.startswith(prefix)]:
        os.mkdir(name)
        pids[name] = os.fork()
        if pids[name] == 0:
            log = os.open(f"{name}.log", os.O_WRONLY | os.O_CREAT)
            os.dup2(log, 1), os.dup2(log, 2), os.chdir(name), signal.alarm(400)
            try:
                globals()[name]()
            except BaseException:
                traceback.print_exc()
                os._exit(2)
            os._exit(0)
    statuses = {name: os.waitpid(pid, 0)[1] for name, pid in pids.items()}
    pathlib.Path("results.json").write_text(json.dumps(statuses))


run_checks(sys.argv[1])
