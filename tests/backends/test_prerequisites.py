"""The commands' errors on a host without a reachable Docker engine."""

import os

import pytest


@pytest.fixture
def env_without_docker(tmp_path):
    return os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/absent.sock", "WINDTHROW_CACHE": str(tmp_path)}


@pytest.mark.parametrize("name", ["docker", "kind"])
def test_doctor_explains_how_to_install_docker(windthrow, env_without_docker, name):
    result = windthrow("doctor", "--backend", name, env=env_without_docker)
    assert result.cli_exit_code == 3
    assert f"{name}: not ready" in result.stdout_text
    assert "MISSING  Docker engine: no Docker engine answers: install Docker" in result.stdout_text


@pytest.mark.parametrize("command", [["run", "early_stop", "--backend", "docker"], ["kind-up"], ["kind-down"]])
def test_missing_docker_engine_is_a_host_error(windthrow, env_without_docker, tmp_path, command):
    result = windthrow(*command, env=env_without_docker, cwd=tmp_path)
    assert (result.cli_exit_code, result.stdout_text) == (3, "")
    assert "no Docker engine answers" in result.stderr_text
    assert "Traceback" not in result.stderr_text
