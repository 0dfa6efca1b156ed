"""Stacks, resolved by the real uv against small real packages."""

import subprocess

import pytest

from windthrow import stacks
from windthrow.common.errors import InputError
from windthrow.common.programs import uv
from windthrow.stacks.spec import get_shipped_directory

PROJECT = """\
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
[project]
name = "tiny"
version = "1.0"
description = "tiny"
requires-python = ">=3.10"
dependencies = ["six"]
"""


@pytest.fixture
def checkout(tmp_path):
    directory = tmp_path / "mon projet é"
    directory.mkdir()
    (directory / "pyproject.toml").write_text(PROJECT)
    (directory / "tiny.py").write_text("ANSWER = 1\n")
    return directory


def read_constant(lock):
    python = stacks.build_environment(lock, print) / "bin/python"
    return subprocess.check_output([python, "-c", "import six, tiny; print(tiny.ANSWER)"], text=True).strip()


@pytest.mark.parametrize("path", sorted(get_shipped_directory().glob("*.lock")), ids=lambda path: path.stem)
def test_a_shipped_stack_resolves_to_its_lock(resolve, path):
    assert resolve(path.stem).text.splitlines() == [
        line.partition("[")[0] + line.partition("]")[2] for line in path.read_text().splitlines()
    ]


def test_as_of_selects_the_versions_of_that_date(resolve):
    assert resolve({"packages": ["six"], "as_of": "2020-06-01"}).versions == {"six": "1.15.0"}


def test_overlay_replaces_only_its_own_pin(resolve):
    base_versions = resolve("ray-2.9").versions
    assert resolve("ray-2.9", "xgboost==2.1.1").versions == base_versions | {"xgboost": "2.1.1"}


def test_versions_that_conflict_are_unresolvable(resolve):
    with pytest.raises(stacks.ResolutionError, match="idna"):
        resolve({"packages": ["requests==2.20.0", "idna==2.7"]}, "idna==3.7")


def test_edits_to_included_requirements_files_are_detected(resolve, tmp_path):
    (tmp_path / "requirements.txt").write_bytes(b"\xef\xbb\xbf-r base.txt\r\nidna==3.7  # why\r\n")
    for version in ("1.15.0", "1.16.0"):
        (tmp_path / "base.txt").write_text(f"six=={version}\n")
        assert resolve({"requirements": "requirements.txt"}).versions == {"idna": "3.7", "six": version}


def test_invalid_requirements_file_is_an_input_error(resolve, tmp_path):
    (tmp_path / "requirements.txt").write_text("six=1\n")
    with pytest.raises(InputError, match=r"requirements\.txt"):
        resolve({"requirements": "requirements.txt"})


def test_a_project_is_installed_at_the_versions_in_its_lock(resolve, checkout):
    uv.run_uv("lock", "--exclude-newer", "2020-06-01", cwd=checkout)
    (checkout / ".python-version").write_text("3.11.2\n")
    lock = resolve({"project": checkout.name})
    assert (lock.python, lock.versions, read_constant(lock)) == ("3.11", {"six": "1.15.0", "tiny": "1.0"}, "1")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "six==1.14.0 \\\n  --hash=sha256:0\n"),
        ("poetry.lock", 'package = [{name="six", version="1.14.0"}]'),
    ],
)
def test_other_lock_formats_pin_project_versions(resolve, checkout, name, text):
    (checkout / name).write_text(text)
    assert resolve({"project": checkout.name}).versions["six"] == "1.14.0"


def test_project_listed_in_its_own_lock_is_installed_once(resolve, checkout):
    (checkout / "requirements.lock").write_text("-e file:.\nsix==1.14.0\n")
    lock = resolve({"project": checkout.name})
    assert (len(lock.text.splitlines()), lock.versions["six"], read_constant(lock)) == (2, "1.14.0", "1")


@pytest.mark.parametrize("editable", ["true", "false"])
def test_a_projects_path_dependency_becomes_a_wheel(resolve, write_application, checkout, editable):
    source = f'[tool.uv.sources]\ntiny = {{path = "{checkout.name}", editable = {editable}}}\n'
    lock = resolve(write_application("tiny", extra_toml=source + "[tool.uv.pip]\ngenerate-hashes = true\n"))
    assert (sorted(lock.versions), lock.versions["tiny"]) == (["six", "tiny"], "1.0")


def test_edited_checkout_is_rebuilt_without_modifying_it(resolve, checkout):
    first_lock = resolve({"packages": ["idna"]}, checkout)
    assert resolve({"packages": ["idna"]}, checkout) == first_lock
    (checkout / "tiny.py").write_text("ANSWER = 2\n")
    assert (read_constant(first_lock), read_constant(resolve({"packages": ["idna"]}, checkout))) == ("1", "2")
    assert sorted(path.name for path in checkout.iterdir()) == ["pyproject.toml", "tiny.py"]


def test_a_wheel_that_is_replaced_under_the_same_name_is_installed_again(resolve, checkout, tmp_path):
    for number in "12":
        (checkout / "tiny.py").write_text(f"ANSWER = {number}\n")
        uv.run_uv("build", "--wheel", "--out-dir", tmp_path / "dist", checkout)
        assert read_constant(resolve({"packages": ["idna"]}, *(tmp_path / "dist").glob("*.whl"))) == number
