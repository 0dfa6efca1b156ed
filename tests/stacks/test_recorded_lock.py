"""`--lock` restores a record's Python and packages, whatever its stack resolves to today."""

import json
import shutil

import pytest

from tests.stacks.index import build_wheel
from windthrow.common.errors import InputError
from windthrow.runner.recorded_lock import restore_lock
from windthrow.runner.setup import prepare_cell
from windthrow.scenario import cells, overrides
from windthrow.stacks import Lock


@pytest.fixture
def prepare(tmp_path, resolve, public_index):
    """A function that prepares the last cell of a scenario, whose stack has the unpinned package `lib`."""
    public_index.add_release("ray", "2.9.3")
    public_index.add_release("lib", "1")
    (tmp_path / "job.py").touch()

    def prepare_last_cell(*packages, lock=None, refresh=False, **config):
        scenario = {"stack": {"packages": ["ray", "lib"]}, "workload": {"script": "job.py"}, **config}
        (tmp_path / "s.yaml").write_text(json.dumps(scenario))
        cell = cells.load_cells(tmp_path / "s.yaml", overrides.parse_overrides(None, packages, lock=lock))[-1]
        return prepare_cell(cell, "local", print, refresh)

    return prepare_last_cell


def test_lock_outlives_refresh_and_cache(prepare, tmp_path, public_index):
    original = prepare(refresh=True)
    record = original.open_record(tmp_path / "record").directory
    public_index.add_release("lib", "2", ">=3.12")
    refreshed = prepare(refresh=True).lock
    assert (original.lock.python, refreshed.python, refreshed.versions["lib"]) == ("3.11", "3.12", "2")
    assert prepare(lock=record).lock.key == original.lock.key
    shutil.rmtree(tmp_path / "cache")
    assert prepare(lock=record).lock.key == original.lock.key


def test_reference_gets_its_own_lock(prepare, tmp_path):
    cases = {"old": {}, "new": {"reference": "old"}}
    original = prepare(cases=cases)
    record = original.open_record(tmp_path / "record").directory
    original.twin.open_record(record / "twin")
    (record / "twin/stack.lock").write_bytes(b"\xef\xbb\xbflib==0.5\r\nray==2.9.3\r\n")
    restored = prepare(lock=record, cases=cases)
    assert (restored.lock.text, restored.twin.lock.text) == (original.lock.text, "lib==0.5\nray==2.9.3\n")


def test_evicted_local_wheel_is_restored_only_at_its_version(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 4, "python": "3.10"}')
    (tmp_path / "stack.lock").write_text(f"lib @ file:///evicted/{build_wheel('lib', '1')[0]}\n")
    same, newer = (Lock("3.11", "x86_64", f"lib @ file:///cache/{build_wheel('lib', n)[0]}\n") for n in "12")
    messages = []
    assert restore_lock(tmp_path, same, messages.append) == Lock("3.10", "x86_64", same.text)
    assert "may differ" in messages[0]
    with pytest.raises(InputError, match=r"stack\.lock:1: cannot get lib-1-py3-none-any\.whl"):
        restore_lock(tmp_path, newer, print)


@pytest.mark.parametrize(("text", "message"), [(None, "cannot read"), ("a==1\n-i x\n", "lock:2: expected an exact")])
def test_damaged_lock_is_input_error(tmp_path, text, message):
    (tmp_path / "run.json").write_text('{"format": 4, "python": "3.10"}')
    if text:
        (tmp_path / "stack.lock").write_text(text)
    with pytest.raises(InputError, match=message):
        restore_lock(tmp_path, Lock("3.11", "x86_64", ""), print)
