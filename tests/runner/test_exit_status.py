"""Exit status 1 is reserved for failures of the code under test."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

RECORD = min(Path(__file__).parents[1].glob("checker/records/format-1/*/run.json")).parent
FAILING_SCRIPT = """
import typer
from windthrow import cli
from windthrow.scenario import catalogue
def fail():
    raise {}
catalogue.list_scenarios = fail
cli.main()
"""


@pytest.mark.parametrize("arguments", [("schema",), ("--help",), ("show", RECORD)], ids=lambda argv: argv[0])
def test_closed_stdout_pipe_does_not_change_exit_status(arguments):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    process = subprocess.run([sys.executable, "-m", "windthrow", *arguments], stdout=write_fd, stderr=subprocess.PIPE)
    os.close(write_fd)
    assert (process.returncode, process.stderr) == (0, b"")


@pytest.mark.parametrize("error", ["KeyError('lost')", "EOFError('lost')", "BrokenPipeError(32, 'lost')"])
def test_unexpected_exception_exits_as_harness_error(error):
    process = subprocess.run(
        [sys.executable, "-c", FAILING_SCRIPT.format(error), "list"], capture_output=True, text=True
    )
    assert (process.returncode, len(process.stderr.splitlines()), "lost" in process.stderr) == (3, 1, True), (
        process.stderr
    )


def test_ctrl_c_at_prompt_exits_130():
    assert subprocess.run([sys.executable, "-c", FAILING_SCRIPT.format("typer.Abort"), "list"]).returncode == 130


@pytest.mark.skipif(sys.platform != "linux", reason="it writes to /dev/full")
def test_unwritable_stdout_exits_as_harness_error():
    with open("/dev/full", "w") as full_device:
        process = subprocess.run(
            [sys.executable, "-m", "windthrow", "--help"], stdout=full_device, stderr=subprocess.PIPE
        )
    assert (process.returncode, b"Traceback" in process.stderr) == (3, False)
