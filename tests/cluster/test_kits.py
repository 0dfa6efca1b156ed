"""Builds a kit from a real failure, and replays it."""

import os
import zipfile

import pytest

pytestmark = pytest.mark.xdist_group("kits")
TOKEN = "hunter2hunter2"


@pytest.fixture(scope="module")
def kit(run_job, windthrow, tmp_path_factory):
    file, options = tmp_path_factory.mktemp("kit") / "bug.zip", {"env": os.environ | {"TOKEN": TOKEN}}
    run = run_job("tells", workload={"env_from_host": ["TOKEN"]}, cluster={"workers": 1}, options=options).only_run
    assert windthrow("kit", run["dir"], "-o", file).cli_exit_code == 0
    return file


def test_kit_reproduces_failure_and_omits_token(kit, windthrow):
    with zipfile.ZipFile(kit) as archive:
        assert [name for name in archive.namelist() if TOKEN.encode() in archive.read(name)] == []
        assert b"logging in with [secret]" in archive.read("logs/head/job.log")
    result = windthrow("replay", kit, "--yes", "--backend=local", cwd=kit.parent)
    assert result.cli_exit_code == 0, result.stdout_text + result.stderr_text
    assert result.stdout_text.endswith("reproduced: failed (ValueError: [secret] was turned down)\n")


@pytest.mark.slow
def test_kit_does_not_reproduce_with_fixed_package(kit, windthrow):
    result = windthrow("replay", kit, "--yes", "--backend=local", "--with", "idna==3.7", cwd=kit.parent)
    assert result.cli_exit_code == 1, result.stdout_text + result.stderr_text
    assert result.stdout_text.endswith("and here it is passed\n")
