"""Which sleeps the probe reports, and that the instrumentation is transparent to the job."""

import json
import subprocess
import sys

import pytest

from windthrow.node.agent.sleeps import is_in_bounded_loop, parse_duration

PROBE_SCRIPT = """
import json, os, pickle, socket, sys, threading, time
from windthrow.node import probe
from windthrow.node.probe import sleeps
from windthrow.node.protocol import events
events.SLEEP_SOCKET = f"\\0test-{os.getpid()}"
server = socket.socket(socket.AF_UNIX)
server.bind(events.SLEEP_SOCKET)
server.listen()
server.setblocking(False)
sleeps._MIN_SECONDS = 0.01
probe.install_hooks()
import asyncio
def load_package(name):
    names = {"__name__": name, "time": time}
    exec(compile("def nap(): time.sleep(0.01)", f"/x/site-packages/{name}/nap.py", "exec"), names)
    return names["nap"]
def run_in_thread(target):
    thread = threading.Thread(target=target)
    thread.start()
    thread.join()
exec(compile(sys.argv[1], "job.py", "exec"))
try:
    print(server.accept()[0].recv(1000).decode())
except BlockingIOError:
    print("null")
"""


def test_background_sleep_during_training_is_reported_as_watchdog():
    code = """if True:
        from windthrow.node.probe import connection
        connection.send_report = lambda report: print(report.kind, report.seconds, file=sys.stderr)
        run_in_thread(lambda: time.sleep(0.01))
        names = {"__name__": "xgboost.training"}
        exec("def train(callback): callback()", names)
        names["train"](lambda: run_in_thread(lambda: time.sleep(0.02)))
        run_in_thread(lambda: time.sleep(0.03))
    """
    result = subprocess.run([sys.executable, "-c", PROBE_SCRIPT, code], capture_output=True, text=True)
    assert result.stderr == "watchdog_set 0.02\n"


def run_with_probe(code):
    return json.loads(subprocess.check_output([sys.executable, "-c", PROBE_SCRIPT, code]))


@pytest.mark.parametrize(
    ("code", "is_background", "blocks_exit"),
    [
        ("time.sleep(0.01)", False, True),
        ("load_package('tenacity')()", False, True),
        ("threading.Event().wait(0.01)", False, False),
        ("asyncio.run(asyncio.sleep(0.01))", False, False),
        ("run_in_thread(lambda: time.sleep(0.01))", True, False),
        (
            "import concurrent.futures as f; f.ThreadPoolExecutor().submit(lambda: time.sleep(0.01)).result()",
            False,
            False,
        ),
    ],
)
def test_job_sleep_is_reported_with_its_source_line(code, is_background, blocks_exit):
    sleep = run_with_probe(code)
    assert (sleep["seconds"], sleep["place"]) == (0.01, "job.py:1")
    assert (sleep["background"], sleep["holds_its_process"]) == (is_background, blocks_exit)


@pytest.mark.parametrize(
    "code", ["load_package('distributed')()", "run_in_thread(load_package('tqdm'))", "time.sleep(0.001)"]
)
def test_engine_package_thread_and_short_sleeps_are_not_reported(code):
    assert run_with_probe(code) is None


def test_sleep_in_engine_script_is_not_reported():
    script = "compile('time.sleep(0.01)', '/x/site-packages/ray/_private/log_monitor.py', 'exec')"
    assert run_with_probe(f"exec({script}, {{'__name__': '__main__', 'time': time}})") is None


def test_instrumented_sleep_pickles_does_not_bind_and_validates_arguments():
    code = """
assert pickle.loads(pickle.dumps(time.sleep)) is time.sleep
type("Clock", (), {"nap": time.sleep})().nap(0)
assert asyncio.run(asyncio.sleep(0, result=7)) == 7
for bad, error in ((-1, ValueError), ("1", TypeError)):
    try: time.sleep(bad)
    except error: continue
    sys.exit(f"{bad} was taken")
"""
    assert run_with_probe(code) is None


@pytest.mark.parametrize(
    ("outer_block", "inner_block", "expected"),
    [
        ("while True", "for _ in range(9)", True),
        ("for fold in folds", "if slow", True),
        ("for fold in folds", "while not ready()", False),
        ("if slow", "for _ in itertools.count()", False),
        ("if slow", "if slower", False),
    ],
)
def test_innermost_loop_determines_whether_sleep_is_bounded(tmp_path, outer_block, inner_block, expected):
    (job := tmp_path / "job.py").write_text(f"{outer_block}:\n  {inner_block}:\n    nap()\ndef nap(): sleep(1)")
    assert is_in_bounded_loop(["<cell>:1", f"{job}:4", f"{job}:3"]) is expected


def test_sleep_command_arguments_are_summed():
    assert [parse_duration(text.split()) for text in ("90", "1m 30s", ".5h", "infinity", "")] == [90, 90, 1800, 0, 0]
