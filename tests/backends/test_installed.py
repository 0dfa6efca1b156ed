"""An installed windthrow needs no files from the repository."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from windthrow.common.programs import uv

pytestmark = [pytest.mark.cluster, pytest.mark.slow, pytest.mark.timeout(1500)]

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture
def run_installed(request, tmp_path, backend_name):
    """Return a function that runs a command from a new installation, in an empty directory."""
    source = f"windthrow @ git+{REPOSITORY.as_uri()}"
    if request.param == "wheel":
        uv.run_uv("build", "--wheel", "--out-dir", tmp_path, REPOSITORY)
        (source,) = tmp_path.glob("*.whl")
    uv.run_uv("venv", "--python", "3.15", tmp_path / "venv")
    uv.run_uv(
        "pip", "install", "--python", tmp_path / "venv", "--constraints", REPOSITORY / "requirements.lock", source
    )
    (tmp_path / "empty").mkdir()

    def run_command(*args, **variables):
        command = [tmp_path / "venv/bin/windthrow", *args, "--backend", backend_name, "--json"]
        result = subprocess.run(
            command, cwd=tmp_path / "empty", env=os.environ | variables, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return list(map(json.loads, result.stdout.splitlines()))

    return run_command


@pytest.mark.parametrize("run_installed", ["wheel", "git"], indirect=True)
def test_early_stop_runs(run_installed):
    assert {run["case"]: run["verdict"] for run in run_installed("run", "early_stop")} == {
        "sharded_validation": "failed",
        "whole_validation": "passed",
    }


@pytest.mark.parametrize("run_installed", ["wheel"], indirect=True)
def test_stored_kit_replays_with_empty_caches(run_installed, tmp_path):
    cache_variables = {"WINDTHROW_CACHE": str(tmp_path / "cache"), "UV_CACHE_DIR": str(tmp_path / "uv")}
    [run] = run_installed("replay", REPOSITORY / "tests/kit/stored/format-1.zip", "--yes", **cache_variables)
    assert (run["reproduced"], run["verdict"], run["cause"]) == (True, "wrong", "rounds were lost")
