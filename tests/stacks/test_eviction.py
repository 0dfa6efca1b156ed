"""The cache has a size limit, and a killed build leaves no process or directory behind."""

import os
import subprocess
import sys
import time
from unittest.mock import Mock

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from windthrow.cluster.backends.docker import image
from windthrow.common import cache
from windthrow.common.errors import InputError
from windthrow.common.eviction import EntryUsage, select_evictions

USE_ENTRIES = """
import os, sys
from windthrow.common import cache
for argument in sys.argv[1:]:
    cache.ensure_entry(*argument.split("/"), lambda directory: (directory / "data").write_bytes(os.urandom(1_000_000)))
print("ready", flush=True)
sys.stdin.read()
"""
BUILD_PROJECT = """
import sys
from pathlib import Path
from windthrow.stacks import local
local.make_requirement(Path(sys.argv[1]), "{}.{}".format(*sys.version_info), print)
"""
BLOCKING_BACKEND = """
import os, pathlib, time
def build_wheel(*args, **kwargs):
    pathlib.Path(os.environ["STARTED_FILE"]).touch()
    time.sleep(60)
"""


@pytest.fixture(autouse=True)
def small_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WINDTHROW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("WINDTHROW_CACHE_LIMIT", "2.5MB")


def use_entries(*names):
    subprocess.run([sys.executable, "-c", USE_ENTRIES, *names], stdin=subprocess.DEVNULL, check=True)


def list_entries():
    return {f"{path.parts[-3]}/{path.parts[-2].removesuffix('-v2')}" for path in cache.get_root().glob("*/*/data")}


def wait_until(condition, timeout=20):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_least_recently_used_entry_is_evicted_with_all_its_files():
    for name in ("stacks/first", "twins/second", "stacks/first", "wheels/third"):
        use_entries(name)
    assert list_entries() == {"stacks/first", "wheels/third"}
    assert list(cache.get_root().glob("twins/*")) == []


def test_leased_entry_is_kept_until_its_process_exits():
    argv = [sys.executable, "-c", USE_ENTRIES, "stacks/live"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        for name in "abc":
            use_entries(f"stacks/{name}")
        assert list_entries() == {"stacks/live", "stacks/c"}
        process.kill()
    use_entries("stacks/d")
    assert list_entries() == {"stacks/c", "stacks/d"}


def test_invalid_limit_is_an_input_error(monkeypatch):
    monkeypatch.setenv("WINDTHROW_CACHE_LIMIT", "plenty")
    with pytest.raises(InputError, match=r"WINDTHROW_CACHE_LIMIT.*plenty"):
        cache.ensure_entry("stacks", "a", lambda directory: None)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 9), st.booleans())), st.integers(0, 60))
def test_eviction_selects_the_minimal_set_of_oldest_unleased_entries(rows, limit):
    entries = [EntryUsage(str(index), *row) for index, row in enumerate(rows)]
    evicted_entries = select_evictions(entries, limit)
    kept_entries = [entry for entry in entries if entry not in evicted_entries]
    candidates = [entry for entry in kept_entries if not entry.is_leased]
    size = sum(entry.size for entry in kept_entries)
    assert not any(entry.is_leased for entry in evicted_entries)
    assert size <= limit or not candidates
    assert all(victim.last_used <= survivor.last_used for victim in evicted_entries for survivor in candidates)
    assert not evicted_entries or size + evicted_entries[-1].size > limit


def test_sigkill_during_a_build_leaves_no_process_or_partial_directory(tmp_path):
    project, started_file = tmp_path / "project", tmp_path / "started"
    project.mkdir()
    (project / "backend.py").write_text(BLOCKING_BACKEND)
    (project / "pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]')
    env = os.environ | {"STARTED_FILE": str(started_file), "UV_CACHE_DIR": str(tmp_path / "uv")}
    with subprocess.Popen([sys.executable, "-c", BUILD_PROJECT, project], env=env) as harness:
        try:
            wait_until(started_file.exists, timeout=60)
            descendants = psutil.Process(harness.pid).children(recursive=True)
        finally:
            harness.kill()

    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert len(descendants) >= 2
    wait_until(lambda: not any(map(is_running, descendants)))
    assert list(cache.get_root().glob("*/*.partial-*")) == []


def test_a_partial_directory_from_a_power_failure_is_removed_by_the_next_command():
    use_entries("stacks/a")
    (temp_path := cache.get_root() / "stacks/a-v2.partial-0123abcd").mkdir()
    use_entries("twins/b")
    assert (temp_path.exists(), list_entries()) == (False, {"stacks/a", "twins/b"})


def test_a_node_image_is_removed_once_its_entry_is_evicted():
    tags = [f"windthrow-node:{name}" for name in ("evicted", "used")]
    client = Mock()
    client.images.list.return_value = [Mock(tags=[tag]) for tag in tags]
    cache.lock_entry("images", "used")
    image.remove_evicted_images(client)
    client.images.remove.assert_called_once_with(tags[0])
