"""A read-only mount is recursively read-only. Each test mounts temporary directories in private namespaces."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="requires Linux namespaces")

PRELUDE = """
import errno, json, os
from pathlib import Path
from windthrow.cluster.backends.namespaces import kernel

def try_write(file):
    try:
        file.write_text("changed")
    except OSError as error:
        return errno.errorcode[error.errno]
    return "written"

kernel.become_root(kernel.NEW_MOUNTS)
data, view = Path("data").absolute(), Path("view").absolute()
kernel.mount("tmpfs", data / "a disk", kernel.NO_EXEC | kernel.NO_SUID)
kernel.mount("tmpfs", data / "a disk/deeper")
kernel.mount("tmpfs", data / "covered/hidden")
kernel.mount("tmpfs", data / "covered")
kernel.mount("tmpfs", Path("data-beside").absolute())
Path("single").touch()
kernel.bind(Path("single").absolute(), data / "file", is_writable=True)
"""


def run_in_namespaces(directory, code):
    result = subprocess.run([sys.executable, "-c", PRELUDE + code], cwd=directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_local_submounts_are_read_only(tmp_path):
    code = """
kernel.become_root(kernel.NEW_MOUNTS)  # so that the mounts are inherited, as a node's are
kernel.mount("tmpfs", Path("view-beside").absolute())
kernel.bind(data, view)
names = ["new", "a disk/new", "a disk/deeper/new", "covered/new", "file"]
others = [data / "a disk/new", Path("view-beside/new")]
print(json.dumps([[try_write(view / name) for name in names], [try_write(file) for file in others]]))
"""
    assert run_in_namespaces(tmp_path, code) == [["EROFS"] * 5, ["written"] * 2]


def test_docker_binds_each_submount_read_only(tmp_path):
    code = """
from windthrow.cluster.backends.docker import bind_read_only
print(json.dumps(bind_read_only({"input": data})))
"""
    mounts = {(mount["Target"], mount["Source"], mount["ReadOnly"]) for mount in run_in_namespaces(tmp_path, code)}
    submounts = ("", "/a disk", "/a disk/deeper", "/covered", "/file")
    assert mounts == {(f"/windthrow/work/input{name}", f"{tmp_path}/data{name}", True) for name in submounts}
