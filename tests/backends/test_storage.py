"""Storage faults, as observed by the job's processes."""

import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from windthrow.common.errors import HarnessError
from windthrow.faults import waiting
from windthrow.faults.base import FaultContext, FaultMissedError
from windthrow.faults.corrupt import Corrupt
from windthrow.faults.disk_full import DiskFull
from windthrow.faults.triggers.at import Written
from windthrow.node.protocol.reports import Error, Gates
from windthrow.node.protocol.requests import ConfigureJob, Flush, ReleaseDisk, Spawn, Wait

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("storage")]

TRIGGER = {"round": 0}
DISK_BYTES = 64 << 20
FULL_DISK = Path(__file__).with_name("scenarios") / "full_disk.yaml"


@pytest.fixture(scope="module")
def nodes(start_nodes, tmp_path_factory):
    user_directory = tmp_path_factory.mktemp("mine")
    (user_directory / "model-99").write_text("the user's own")
    nodes = start_nodes({"data": user_directory}, workers=1, small_disks={"shared": DISK_BYTES, "worker-0": DISK_BYTES})
    nodes.cluster.set_watch(ConfigureJob(Gates([], []), [], [], allows_full_disks=True))
    return nodes


def inject_fault(nodes, fault, name="fault1"):
    return fault.inject(FaultContext(name, nodes.cluster, {}, None))


def run_shell(nodes, command, node="worker-0"):
    status, output = nodes.run(node, "sh", "-ec", f"cd $WINDTHROW_SHARED; {command}")
    assert status == 0, output
    return output.rstrip("\n")


@pytest.mark.parametrize(
    ("damage", "expected"), [("truncate", "0123"), ("empty", ""), ("flip", "01235567"), ("delete", "gone")]
)
def test_corrupt_damages_only_the_newest_match(nodes, damage, expected):
    run_shell(
        nodes,
        f"mkdir -p {damage}/run; cd {damage}/run; for name in model-9 model-10 log; do printf 01234567 >$name; done",
    )
    with inject_fault(
        nodes, Corrupt(kind="corrupt", path=f"{damage}/**/model-*", how=damage, at=TRIGGER)
    ) as get_evidence:
        assert get_evidence().startswith(f"{damage}/run/model-10 in the shared directory")
    assert (
        run_shell(nodes, f"cd {damage}/run; cat model-9 log; cat model-10 2>&- || echo gone")
        == "01234567" * 2 + expected
    )


def test_corrupt_follows_no_symlink_out_of_shared_directory(nodes):
    links = "ln -s /tmp/model-1 .; ln -s /tmp out; ln -s /windthrow/work/data data"
    run_shell(nodes, f"mkdir links; cd links; echo whole > /tmp/model-1; {links}; echo > notes", "head")
    with (
        pytest.raises(FaultMissedError, match=r"no file matches 'links/\*\*/model-\*'; .* newest first: links/notes"),
        inject_fault(nodes, Corrupt(kind="corrupt", path="links/**/model-*", at=TRIGGER)),
    ):
        pass
    assert run_shell(nodes, "cat links/model-1 links/data/model-99", "head") == "whole\nthe user's own"


def fill_disk(nodes, name="fault1", **kwargs):
    return inject_fault(nodes, DiskFull(kind="disk_full", size=DISK_BYTES, at=TRIGGER, **kwargs), name)


class Victim:
    """A Python process that runs `setup` before the fault, and `work` after it."""

    def __init__(self, nodes, setup, work, node="worker-0"):
        self.nodes, self.node, self.name = nodes, node, uuid.uuid4().hex
        marker = f"/dev/shm/{self.name}"
        wait_code = f"open('{marker}', 'w')\nwhile os.path.exists('{marker}'): time.sleep(0.01)"
        code = f"import os, time\nshared = os.environ['WINDTHROW_SHARED']\n{setup}\n{wait_code}\n{work}"
        nodes.cluster.get_agent(node).call(Spawn(self.name, ["python", "-c", code]))
        assert nodes.run(node, "sh", "-c", f"until [ -e {marker} ]; do sleep .05; done") == (0, "")

    def resume(self):
        """Run `work`, and return the process's output."""
        agent = self.nodes.cluster.get_agent(self.node)
        # Not `nodes.run`: its flush would end a line that the process is still printing.
        agent.run(f"release-{self.name}", ["rm", f"/dev/shm/{self.name}"], 120)
        status = agent.call(Wait(self.name, 100))
        agent.call(Flush())
        output = "".join(event.text for event in self.nodes.events if event.kind == "log" and event.source == self.name)
        assert status == 0, output
        return output.strip()


WRITE_CODE = """
def write(path, size=1):
    try:
        with open(path, "wb") as file:
            file.write(bytes(size))
    except OSError as error:
        return error.errno
"""


def test_full_shared_disk_detects_swallowed_error_and_spares_other_disks(nodes):
    victim = Victim(nodes, WRITE_CODE, "print(write(f'{shared}/swallowed'), write('/tmp/own'), os.listdir(shared))")
    with fill_disk(nodes) as get_evidence:
        output = victim.resume()
        assert get_evidence() == "on worker-0, a write to /windthrow/shared/swallowed failed with ENOSPC at 0 bytes"
    assert output.startswith("28 None [")
    assert "windthrow" not in output
    assert run_shell(nodes, "echo room > again; cat again") == "room"
    assert not [event for event in nodes.events if isinstance(event, Error)]


def test_full_node_disk_fails_writes_in_every_local_directory(nodes):
    paths = "'here', '/tmp/a', '/var/tmp/a', f'{shared}/a'"
    victim = Victim(nodes, WRITE_CODE, f"print(*(write(path) for path in ({paths})))")
    with fill_disk(nodes, where="worker-0") as get_evidence:
        assert victim.resume() == "28 28 28 None"
        assert "/windthrow/work/here failed" in get_evidence()
        assert run_shell(nodes, "echo room > /tmp/a; cat /tmp/a", "head") == "room"


def test_each_full_disk_needs_its_own_failed_write(nodes):
    local_writer, shared_writer = (
        Victim(nodes, WRITE_CODE, f"write({path})") for path in ("'/tmp/b'", "f'{shared}/b'")
    )
    with fill_disk(nodes) as get_first_evidence, fill_disk(nodes, "fault2", where="worker-0") as get_second_evidence:
        local_writer.resume()
        assert (get_first_evidence(), "/tmp/b failed" in get_second_evidence()) == (None, True)
        shared_writer.resume()
        assert "shared/b failed" in get_first_evidence()


def test_successful_writes_empty_files_and_engine_logs_are_not_evidence(nodes):
    log = "/tmp/ray/session_2/logs"
    work = f"print(write('/tmp/fits', 8192), write('/tmp/lock', 0), write('{log}/raylet.out'), write('/dev/full'))"
    victim = Victim(nodes, f"{WRITE_CODE}\nos.makedirs('{log}')", work)
    with fill_disk(nodes, where="worker-0", free="8KiB") as get_evidence:
        assert (victim.resume(), get_evidence()) == ("None None 28 28", None)


def test_silently_truncated_xgboost_model_is_evidence(nodes):
    train_code = """
import numpy, xgboost
rows = numpy.random.default_rng(0).random((500, 5))
model = xgboost.train({"nthread": 1}, xgboost.DMatrix(rows, rows[:, 0]), 5)
model.save_model(f"{shared}/whole.json")
"""
    victim = Victim(nodes, train_code, "model.save_model(f'{shared}/short.json'); print('saved')")
    model_size = int(run_shell(nodes, "stat -c %s whole.json"))
    free_bytes = (model_size - 1) // 4096 * 4096
    with fill_disk(nodes, free=free_bytes) as get_evidence:
        assert victim.resume() == "saved"
        assert f"short.json failed with ENOSPC at {free_bytes} bytes" in get_evidence()
    assert int(run_shell(nodes, "stat -c %s short.json")) == free_bytes


def test_write_tracer_does_not_interrupt_recv_with_timeout(nodes):
    receive_code = """
import ctypes, socket, struct, threading
receiver, sender = socket.socketpair()
receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 100, 0))
thread = threading.Thread(target=lambda: print(ctypes.CDLL(None).recv(receiver.fileno(), bytes(2), 2, 0)))
thread.start()
while open(f"/proc/self/task/{thread.native_id}/syscall").read().split()[0] not in ("45", "207"):
    time.sleep(0.01)
"""
    victim = Victim(nodes, receive_code, "sender.send(b'ab')")
    with fill_disk(nodes):
        assert victim.resume() == "2"


def test_regular_disk_is_never_filled(nodes):
    with pytest.raises(HarnessError, match="not on the size-limited disk"), fill_disk(nodes, where="head"):
        pass
    nodes.cluster.call_all(ReleaseDisk("fault1"))
    assert run_shell(nodes, "find /tmp /windthrow/work -name '.windthrow*'", "head") == ""


@pytest.mark.slow_in_containers
def test_small_shared_disk_survives_node_loss_and_stays_full(start_nodes):
    nodes = start_nodes(workers=1, services=[], small_disks={"shared": DISK_BYTES})
    nodes.cluster.set_watch(ConfigureJob(Gates([], []), [], [], allows_full_disks=True))
    run_shell(nodes, "echo kept > model")
    with fill_disk(nodes):
        nodes.cluster.kill_node("head")
        assert run_shell(nodes, "stat -f -c %a .") == "0"
    nodes.cluster.kill_node("worker-0")
    nodes.cluster.replace_node("worker-0")
    assert run_shell(nodes, "cat model") == "kept"


def test_file_is_complete_only_when_no_writer_has_it_open(nodes, monkeypatch):
    def wait_until_written():
        waiting.wait_until(Written(file="slow/*"), FaultContext("fault1", nodes.cluster, {}, None), threading.Event())

    monkeypatch.setattr(waiting, "WAIT_TIMEOUT", 0)
    with pytest.raises(FaultMissedError, match="after 0s, no file matches"):
        wait_until_written()
    setup = "os.mkdir(f'{shared}/slow'); file = open(f'{shared}/slow/model', 'wb', 0); file.write(b'half')"
    victim = Victim(nodes, setup, "file.close()")
    with pytest.raises(FaultMissedError, match="slow/model was still open for writing"):
        wait_until_written()
    victim.resume()
    wait_until_written()


@pytest.mark.slow
def test_full_disk_after_training_fails_the_job(run_scenario):
    run = run_scenario(FULL_DISK, "--case", "fails").only_run
    assert (run["verdict"], run["reason"]) == (
        "failed",
        "OSError: [Errno 28] No space left on device, at saves.py:19",
    ), run
    assert [fault["evidence"] for fault in run["faults"]] == [
        f"on head, a write to /windthrow/{directory}/notes failed with ENOSPC at 0 bytes"
        for directory in ("shared", "work")
    ]


def is_small_disk_mounted():
    for mountinfo in Path("/proc").glob("[0-9]*/mountinfo"):
        with suppress(OSError):
            if f"size={77 * 1024}k" in mountinfo.read_text(errors="replace"):
                return True
    return False


@pytest.mark.slow
def test_small_disks_are_unmounted_when_harness_is_killed(backend_name, windthrow, tmp_path):
    command = [sys.executable, "-m", "windthrow", "run", FULL_DISK, "--case", "lingers", "--backend", backend_name]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as harness:
        try:
            assert any("fault 1 landed" in line for line in harness.stdout)
            assert is_small_disk_mounted()
        finally:
            harness.kill()
    deadline = time.monotonic() + 100
    while is_small_disk_mounted():
        assert time.monotonic() < deadline
        time.sleep(0.5)
    assert windthrow("clean", "--strays").cli_exit_code == 0
