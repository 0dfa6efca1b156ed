"""The Python API, `run --shell`, and a second job on one cluster. For speed, the jobs do not train."""

import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest

import windthrow
from windthrow.node.protocol.events import TextSeen
from windthrow.runner import job, lifecycle
from windthrow.runner.cancellation import Cancellation
from windthrow.runner.event_queue import EventQueue
from windthrow.runner.setup import prepare_cell
from windthrow.scenario import cells

pytestmark = [pytest.mark.cluster, pytest.mark.slow_in_containers]

NOTE_SCRIPT = """
import os, pathlib, sys
note = pathlib.Path(os.environ["WINDTHROW_SHARED"], "note")
note.write_text("left by the job")
raise KeyError(sys.argv[1:])
"""
CLUSTER = "stack: ray-latest\ncluster: {workers: 1}\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "note.py").write_text(NOTE_SCRIPT)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_run_accepts_a_dict_and_returns_a_loadable_result(project, backend_name):
    scenario = {
        "stack": "ray-latest",
        "cluster": {"workers": 1},
        "workload": {"script": Path("note.py"), "args": ["é"]},
    }

    [result] = windthrow.run(scenario, backend=backend_name)

    assert (result.verdict, result.reason, result.as_expected) == ("failed", "KeyError: ['é'], at note.py:5", False), (
        result
    )
    assert (result.backend, result.dir.parent) == (backend_name, project / "results")
    assert windthrow.load(result.dir) == result


def test_shell_opens_on_head_after_verdict_with_job_files(project, backend_name):
    (project / "s.yaml").write_text(CLUSTER + "workload: {script: note.py}\nexpect: failed\n")
    master_fd, slave_fd = pty.openpty()
    command = [sys.executable, "-m", "windthrow", "run", "s.yaml", "--shell", "--backend", backend_name]
    output = b""

    def wait_for_text(text):
        nonlocal output
        while text.encode() not in output:
            assert select.select([master_fd], [], [], 600)[0], output.decode(errors="replace")
            output += os.read(master_fd, 1 << 16)

    with subprocess.Popen(command, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd, start_new_session=True) as harness:
        os.close(slave_fd)
        try:
            wait_for_text("This shell is on the head")
            assert b"KeyError" in output
            os.write(master_fd, b'echo "$(hostname): $(cat $WINDTHROW_SHARED/note), $(tty | cut -c-8)"\n')
            wait_for_text("head: left by the job, /dev/pts")
            os.write(master_fd, b"sh -c 'echo asleep $((1 + 1)); exec sleep 600'\n")
            wait_for_text("asleep 2")
            os.write(master_fd, b"\x03")
            wait_for_text("^C")
            os.write(master_fd, b"echo awake $((1 + 2)); exit 7\n")
            wait_for_text("awake 3")
            assert harness.wait(120) == 0, "the exit status is the verdict's"
        finally:
            harness.kill()
            os.close(master_fd)


@pytest.mark.slow
def test_shell_without_terminal_reads_stdin_and_keeps_json_valid(project, backend_name):
    (project / "s.yaml").write_text(CLUSTER + "workload: {script: note.py}\n")
    command = [sys.executable, "-m", "windthrow", "run", "s.yaml", "--shell", "--json", "--backend", backend_name]
    result = subprocess.run(command, input="sleep 600 &\ncat $WINDTHROW_SHARED/note\n", capture_output=True, text=True)
    assert (result.returncode, len(result.stdout.splitlines())) == (1, 1)
    assert result.stderr.endswith("left by the job")


WAIT_SCRIPT = """
import os, pathlib, socket, sys, time
shared = pathlib.Path(os.environ["WINDTHROW_SHARED"])
print("ready for", sys.argv[1], "after", sorted(os.listdir(shared)))
socket.create_connection(("worker-0", 20000), timeout=30).close()
print("connected in", sys.argv[1])
while not (shared / sys.argv[1]).exists():
    time.sleep(0.05)
"""
TWO_JOBS = """
workload: {script: waits.py}
cases:
  first:
    workload: {args: [first]}
    faults:
      - {kind: partition, node: worker-0, traffic: all, at: {log: connected in first}}
      - {kind: exec, node: head, command: 'touch $WINDTHROW_SHARED/first', at: {after: 1s}}
  second:
    workload: {args: [second]}
    faults: [{kind: exec, node: head, command: 'touch $WINDTHROW_SHARED/second', at: {log: connected in second}}]
"""


def test_second_job_keeps_first_jobs_files_but_not_its_faults(project, backend_name):
    (project / "waits.py").write_text(WAIT_SCRIPT)
    (project / "s.yaml").write_text(CLUSTER + TWO_JOBS)
    setups = [prepare_cell(cell, backend_name, print) for cell in cells.load_cells(project / "s.yaml")]
    queues = [EventQueue(setup.open_record(project / setup.cell.case), print, Cancellation()) for setup in setups]

    with lifecycle.open_cluster(setups[0], queues[0]) as cluster:
        for setup, queue in zip(setups, queues, strict=True):
            with lifecycle.finalize_record(queue):
                finished_job = job.run_job(setup, cluster, queue)
            finished_job.clean_up()

    assert [[event.text for event in queue.history.get_events(TextSeen)] for queue in queues] == [
        ["connected in first"],
        ["connected in second"],
    ]
    assert windthrow.load(project / "second").faults[0].landed
    log = (project / "second/logs/head/job.log").read_text()
    assert ("ready for second after ['first']" in log, "ready for first" in log) == (True, False)
