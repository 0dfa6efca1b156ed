"""Runs share a cached twin exactly when their fault-free jobs are identical."""

import json

import pytest

from tests.record_builder import KILL, RESET
from windthrow import stacks
from windthrow.runner import setup
from windthrow.scenario import cells


@pytest.fixture
def get_key(tmp_path, monkeypatch):
    for name in ("job.py", "helper.py", "rows.csv"):
        (tmp_path / name).write_text("as it was")
    monkeypatch.setenv("TOKEN", "the first")

    def compute_key(pins="ray==2.9.3\n", backend="local", workload=(), exact=False, **fields):
        monkeypatch.setattr(stacks, "resolve_stack", lambda *args, **kwargs: stacks.Lock("3.11", "x86_64", pins))
        monkeypatch.setattr(setup.backends.get_backend(backend), "get_architecture", lambda: "x86_64")
        job = {"script": "job.py", "files": "helper.py", "mounts": {"data": "rows.csv"}, "env_from_host": "TOKEN"}
        (tmp_path / "s.yaml").write_text(json.dumps({"workload": job | dict(workload), "faults": [KILL], **fields}))
        return setup.prepare_cell(
            cells.load_cells(tmp_path / "s.yaml")[0], backend, print, exact=exact
        ).twin.compute_key()

    return compute_key


@pytest.mark.parametrize(
    "overrides",
    [{"faults": [{**KILL, "at": {"round": 3}}, KILL]}, {"expect": "failed"}, {"title": "another"}],
)
def test_key_ignores_faults_expectations_and_title(get_key, overrides):
    assert get_key(**overrides) == get_key()


def test_key_depends_on_exact(get_key, tmp_path):
    (tmp_path / "job.py").write_text("train()")
    (tmp_path / "helper.py").write_text("")
    assert get_key() != get_key(exact=True)


def test_key_ignores_retries(get_key):
    assert get_key(workload={"retries": 3}) == get_key()


@pytest.mark.parametrize(
    "overrides",
    [
        {"pins": "ray==2.9.2\n"},
        {"backend": "docker"},
        {"cluster": {"workers": 3}},
        {"workload": {"args": ["--fast"]}},
        {"workload": {"env": {"MODE": "fast"}}},
        {"faults": [RESET]},
        {"services": ["s3"]},
    ],
    ids=["stack", "backend", "cluster", "arguments", "variables", "proxies", "services"],
)
def test_key_depends_on_every_job_input(get_key, overrides):
    assert get_key(**overrides) != get_key()


@pytest.mark.parametrize("name", ["job.py", "helper.py", "rows.csv"])
def test_key_depends_on_file_content(get_key, tmp_path, name):
    original_key = get_key()
    (tmp_path / name).write_text("edited")
    assert get_key() != original_key


def test_key_depends_on_bucket_content(get_key, tmp_path):
    (tmp_path / "first").mkdir()
    fields = {"services": "s3", "workload": {"buckets": {"name": "acme", "from": "first"}}}
    original_key = get_key(**fields)
    (tmp_path / "first/rows.csv").write_text("1")
    assert get_key(**fields) != original_key


def test_key_depends_on_secret_value(get_key, monkeypatch):
    original_key = get_key()
    monkeypatch.setenv("TOKEN", "the second")
    assert get_key() != original_key


@pytest.mark.parametrize("name", ["new_package/module.py", "common/programs/moto.txt"])
def test_package_hash_covers_every_file(tmp_path, name):
    for version in ("old", "new"):
        (tmp_path / version / name).parent.mkdir(parents=True)
        (tmp_path / version / name).write_text(version)
    assert setup.hash_package(tmp_path / "old") != setup.hash_package(tmp_path / "new")


def test_key_depends_on_harness_hash(get_key, monkeypatch):
    original_key = get_key()
    monkeypatch.setattr(setup, "hash_package", lambda directory: "another")
    assert get_key() != original_key


def test_hashing_missing_package_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        setup.hash_package(tmp_path / "moved")
