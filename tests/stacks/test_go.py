"""Building a Go program does not modify the user's programs and settings."""

import shutil
import subprocess
import zipfile

import pytest

from windthrow.common.programs import go

pytestmark = pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")

GO_MOD = "module example.test/kind\n\ngo 1.16\n"


def test_saved_gobin_is_ignored_and_saved_goproxy_is_used(tmp_path, monkeypatch):
    versions = tmp_path / "proxy/example.test/kind/@v"
    versions.mkdir(parents=True)
    (versions / "list").write_text("v1.0.0\n")
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (versions / "v1.0.0.mod").write_text(GO_MOD)
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.test/kind@v1.0.0/go.mod", GO_MOD)
        archive.writestr("example.test/kind@v1.0.0/main.go", 'package main\n\nfunc main() { print("built") }\n')
    user_program = tmp_path / "bin/kind"
    user_program.parent.mkdir()
    user_program.write_bytes(b"\x7fELF of the user's own")  # Go overwrites only what looks like a program
    go_env = {
        "GOBIN": user_program.parent,
        "GOPROXY": (tmp_path / "proxy").as_uri(),
        "GOSUMDB": "off",
        "GOMODCACHE": tmp_path / "modules",
        "GOFLAGS": "-modcacherw",
    }
    for name in go_env:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GOENV", str(tmp_path / "env"))
    monkeypatch.setenv("WINDTHROW_CACHE", str(tmp_path / "cache"))
    subprocess.run(["go", "env", "-w", *(f"{name}={value}" for name, value in go_env.items())], check=True)
    settings = (tmp_path / "env").read_text()

    executable = go.obtain_program(
        go.GoProgram("kind", "1.0.0", "example.test/kind", "", {}), *go.get_host_platform(), print
    )

    assert (user_program.read_bytes(), (tmp_path / "env").read_text()) == (b"\x7fELF of the user's own", settings)
    assert subprocess.run([executable], capture_output=True, text=True).stderr == "built"
