"""Program downloads, and atomic cache builds."""

import dataclasses
import functools
import hashlib
import http.server
import subprocess
import sys
import threading

import pytest

from windthrow.common import cache
from windthrow.common.errors import HarnessError
from windthrow.common.programs import go, toxiproxy
from windthrow.common.programs.uv import obtain_interpreter


@pytest.fixture(autouse=True)
def empty_environment(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("WINDTHROW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.fixture
def release(tmp_path):
    """Toxiproxy's `GoProgram`, with its release URL on a local test server."""
    executable = tmp_path / "linux_amd64"
    executable.write_text("the server")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield dataclasses.replace(
            toxiproxy.PROGRAM,
            release_url=f"http://127.0.0.1:{server.server_port}/{{system}}_{{architecture}}",
            sha256={"linux/amd64": hashlib.sha256(executable.read_bytes()).hexdigest()},
        )
        server.shutdown()


def test_without_go_the_release_is_downloaded(release):
    assert go.obtain_program(release, "linux", "amd64", print).read_text() == "the server"


def test_release_with_wrong_hash_is_rejected_and_not_cached(release):
    with pytest.raises(HarnessError, match="SHA256"):
        go.obtain_program(dataclasses.replace(release, sha256={"linux/amd64": "0" * 64}), "linux", "amd64", print)
    assert [path for path in (cache.get_root() / "programs").iterdir() if path.is_dir()] == []


@pytest.mark.parametrize(("version", "is_used"), [("2.13.0", True), ("2.11.0", False), ("git", False)])
def test_server_on_path_is_used_only_if_version_is_2_13(tmp_path, version, is_used):
    server = tmp_path / "bin/toxiproxy-server"
    server.write_text(f"#!/bin/sh\necho toxiproxy-server version {version}\n")
    server.chmod(0o755)
    assert toxiproxy.find_on_path() == (server if is_used else None)


def test_killed_build_is_restarted_from_scratch():
    script = "from windthrow.common import cache; import os\n"
    script += "cache.ensure_entry('k', 'e', lambda to: ((to / 'half').touch(), os.kill(os.getpid(), 9)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    directory = cache.ensure_entry("k", "e", lambda path: (path / "whole").touch())
    assert [path.name for path in directory.iterdir()] == ["whole"]


def test_a_python_that_pyenv_has_not_selected_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    python = tmp_path / "versions/3.99.1/bin/python"
    python.parent.mkdir(parents=True)
    python.touch()
    assert obtain_interpreter("3.99", pytest.fail) == python
