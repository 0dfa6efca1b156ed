"""Concurrent writers of one file lose no updates, and do not touch the user's files."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.matrix.results_files import make_cell, make_result, make_shard
from windthrow.common.atomic import replace_file
from windthrow.tools.matrix import baseline, merge
from windthrow.tools.matrix.accept import update_baselines


def test_concurrent_accepts_lose_no_cells(tmp_path, monkeypatch):
    file, read_original, read_barrier = tmp_path / "baseline.toml", baseline.read_baseline, threading.Barrier(2)

    def read_and_wait(path):
        entries = read_original(path)
        with suppress(threading.BrokenBarrierError):
            read_barrier.wait(0.3)
        return entries

    def accept_cell(name):
        return update_baselines(
            merge.StoredResults(merge.group_shards([make_shard([make_cell(name)], [make_result(name, "passed")])]), {}),
            file,
            (),
            "",
        )

    monkeypatch.setattr(baseline, "read_baseline", read_and_wait)
    with ThreadPoolExecutor() as pool:
        list(pool.map(accept_cell, ["s/a", "s/b"]))
    assert (list(read_original(file)), list(tmp_path.iterdir())) == (["s/a", "s/b"], [file])


def test_atomic_replace_uses_unique_temporary_file(tmp_path):
    (tmp_path / "notes.partial").write_text("mine")
    with replace_file(tmp_path / "notes") as outer_path:
        outer_path.write_text("first")
        with replace_file(tmp_path / "notes") as inner_path:
            inner_path.write_text("second")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"notes": "first", "notes.partial": "mine"}


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_atomic_replace_never_widens_permissions(tmp_path, mode):
    file = tmp_path / "notes"
    file.touch()
    file.chmod(mode)
    with replace_file(file) as temp_path:
        temp_path.write_text("new")
        assert temp_path.stat().st_mode & 0o077 == mode & 0o077
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", mode)


def test_atomic_replace_follows_symlink(tmp_path):
    (tmp_path / "link").symlink_to("notes")
    with replace_file(tmp_path / "link") as temp_path:
        temp_path.write_text("new")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "notes").read_text()) == (True, "new")
