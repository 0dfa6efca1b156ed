"""A damaged cache entry is rebuilt, and never passed to a job."""

import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from windthrow import stacks
from windthrow.common import cache
from windthrow.common.errors import InputError
from windthrow.stacks.spec import StackSpec

CORRUPTIONS = {
    "deleted": lambda file: file.unlink(),
    "emptied": lambda file: os.truncate(file, 0),
    "truncated": lambda file: os.truncate(file, 3),
    "no longer executable": lambda file: file.chmod(0o644),
    "a directory": lambda file: (file.unlink(), file.mkdir()),
    "its directory deleted": lambda file: shutil.rmtree(file.parent),
}


@pytest.fixture(autouse=True)
def isolated_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("WINDTHROW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))  # a stack's files are hard links into it


@pytest.fixture
def builds():
    return []


@pytest.fixture
def get_tool(builds):
    def build_entry(directory):
        builds.append(directory)
        (directory / "bin/__pycache__").mkdir(parents=True)
        (directory / "bin/__pycache__/tool.pyc").write_text("bytecode")
        (directory / "bin/tool").write_text("the tool")
        (directory / "bin/tool").chmod(0o755)

    return lambda: cache.ensure_entry("programs", "tool", build_entry) / "bin/tool"


@pytest.fixture
def wheel(tmp_path):
    members = {
        "tiny.py": "ANSWER = 42\n",
        "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
        "tiny-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = "".join(f"{name},,{len(text)}\n" for name, text in members.items()) + "tiny-1.dist-info/RECORD,,\n"
    with zipfile.ZipFile(tmp_path / "tiny-1-py3-none-any.whl", "w") as archive:
        for name, text in {**members, "tiny-1.dist-info/RECORD": record}.items():
            archive.writestr(name, text)
    return tmp_path / "tiny-1-py3-none-any.whl"


def resolve_wheel(wheel):
    (wheel.parent / "requirements.txt").write_text(f"./{wheel.name}\n")
    spec = StackSpec(python="{}.{}".format(*sys.version_info), requirements="requirements.txt")
    return stacks.resolve_stack(spec, wheel.parent, [], "x86_64", print)


def read_constant(wheel):
    python = stacks.build_environment(resolve_wheel(wheel), print) / "bin/python"
    return subprocess.check_output([python, "-B", "-c", "import tiny; print(tiny.ANSWER)"], text=True).strip()


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_damaged_entry_is_rebuilt_once_for_concurrent_callers(get_tool, builds, corruption):
    CORRUPTIONS[corruption](get_tool())
    assert cache.find_entry("programs", "tool") is None
    with ThreadPoolExecutor() as pool:
        results = set(pool.map(lambda _: (get_tool().read_text(), os.access(get_tool(), os.X_OK)), range(4)))
    assert (results, len(builds)) == ({("the tool", True)}, 2)


def test_mounted_entry_is_repaired_in_place(get_tool):
    directory_fd = os.open(get_tool().parent, os.O_RDONLY)
    get_tool().unlink()
    get_tool()
    assert os.stat("tool", dir_fd=directory_fd).st_size == len("the tool")
    os.close(directory_fd)


def test_damaged_bytecode_is_deleted_without_a_rebuild(get_tool, builds):
    bytecode = get_tool().parent / "__pycache__/tool.pyc"
    os.truncate(bytecode, 3)
    get_tool()
    assert (bytecode.exists(), len(builds)) == (False, 1)


def test_entry_with_missing_interpreter_is_damaged(tmp_path):
    (tmp_path / "python").write_text("an interpreter")
    cache.ensure_entry("stacks", "one", lambda directory: (directory / "python").symlink_to(tmp_path / "python"))
    assert cache.find_entry("stacks", "one")
    (tmp_path / "python").unlink()
    assert cache.find_entry("stacks", "one") is None


@pytest.mark.parametrize("pattern", ["stacks/*/lib/*/site-packages/tiny.py", "wheels/*/*.whl", "locks/*", "*/*.*"])
def test_package_imports_after_any_cache_file_is_truncated(wheel, pattern):
    assert read_constant(wheel) == "42"
    truncations = [os.truncate(file, 0) for file in cache.get_root().glob(pattern) if file.is_file()]
    assert (bool(truncations), read_constant(wheel)) == (True, "42")


def test_export_is_repaired_when_uv_cache_is_damaged_too(wheel):
    lock = resolve_wheel(wheel)
    os.truncate(stacks.export_packages(lock, print) / "tiny.py", 0)
    assert (stacks.export_packages(lock, print) / "tiny.py").read_text() == "ANSWER = 42\n"


@pytest.mark.parametrize("size", [0, 100])
def test_truncated_user_wheel_is_an_input_error(wheel, size):
    os.truncate(wheel, size)
    with pytest.raises(InputError, match=wheel.name):
        stacks.resolve_stack(StackSpec(packages=["six"]), wheel.parent, [str(wheel)], "x86_64", print)
