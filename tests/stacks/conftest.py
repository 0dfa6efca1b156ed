import os
import sys
from pathlib import Path

import pytest

from tests.stacks.index import serve_index
from windthrow import stacks
from windthrow.stacks.spec import StackSpec


@pytest.fixture
def log_lines():
    return []


@pytest.fixture
def resolve(tmp_path, monkeypatch, log_lines):
    monkeypatch.setenv("WINDTHROW_CACHE", str(tmp_path / "cache"))

    def resolve_spec(stack, *overlays, **options):
        spec = stack if isinstance(stack, str) else StackSpec(**stack)
        return stacks.resolve_stack(spec, tmp_path, list(map(str, overlays)), "x86_64", log_lines.append, **options)

    return resolve_spec


@pytest.fixture
def public_index(tmp_path, monkeypatch):
    """A substitute for the machine's default index."""
    with serve_index("public") as index:
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        # uv would otherwise run each of pyenv's shims for its version, on every call.
        monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).resolve().parent), os.defpath]))
        yield index


@pytest.fixture
def private_index(public_index):
    with serve_index("private", "me:hunter2") as index:
        yield index


@pytest.fixture
def write_application(tmp_path):
    """Return a function that writes a project that is not a package."""

    def write_pyproject(*dependencies, extra_toml=""):
        table = f'[project]\nname = "app"\nversion = "1"\ndependencies = {list(dependencies)}\n'
        (tmp_path / "pyproject.toml").write_text(table + extra_toml)
        return {"project": "."}

    return write_pyproject
