"""The files that commands leave in the cache, and `windthrow clean`."""

import subprocess
import sys

import pytest

OWNER_COMMAND = [
    sys.executable,
    "-c",
    "from windthrow.cluster.backends import owner; print(owner.get_label(), flush=True); input()",
]


@pytest.fixture
def owner_process(tmp_path, monkeypatch):
    """A process that uses the cache as a run does, until it reads a line."""
    monkeypatch.setenv("WINDTHROW_CACHE", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    with subprocess.Popen(OWNER_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process


def test_finished_command_leaves_no_lock_file(owner_process, tmp_path):
    owner_process.communicate(b"\n")
    assert list(tmp_path.glob("*/*")) == []


def test_clean_removes_cache_only_after_its_owner_is_killed(owner_process, windthrow, tmp_path):
    (tmp_path / "stacks/one").mkdir(parents=True)
    assert (windthrow("clean").cli_exit_code, (tmp_path / "stacks/one").exists()) == (3, True)
    owner_process.kill()
    owner_process.wait()
    assert (windthrow("clean").cli_exit_code, list(tmp_path.glob("*/*"))) == (0, [])
