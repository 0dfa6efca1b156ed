"""Python version selection. `lib` 2 requires Python 3.12, and `engine` 1 has wheels only for 3.10 and 3.11."""

import importlib
from types import SimpleNamespace

import pytest

from windthrow import stacks
from windthrow.cli.bisect import parse_version, run_bisection
from windthrow.common.errors import HarnessError
from windthrow.runner.setup import prepare_cell
from windthrow.scenario import cells
from windthrow.stacks.spec import NEWEST_PYTHON
from windthrow.tools.matrix.state import State


def format_wheel_tag(python):
    return "cp{0}-cp{0}-manylinux_2_17_x86_64".format(python.replace(".", ""))


@pytest.fixture(autouse=True)
def releases(public_index):
    public_index.add_release("lib", "1")
    public_index.add_release("lib", "2", ">=3.12")
    public_index.add_release("lib", "3", ">=3.99")
    public_index.add_release("top", "1", dependencies=["lib"])
    for python in ("3.10", "3.11"):
        public_index.add_release("engine", "1", tag=format_wheel_tag(python))


def get_versions(lock):
    return lock.python, lock.versions["lib"]


@pytest.mark.parametrize(
    ("packages", "overlays", "expected"),
    [
        (["lib"], [], ("3.12", "2")),
        (["lib>=1"], [], ("3.12", "2")),
        (["lib==2"], [], ("3.12", "2")),
        (["lib==1"], [], ("3.11", "1")),
        (["top==1"], [], ("3.11", "1")),
        (["lib==1"], ["lib"], ("3.12", "2")),
        (["lib==1"], ["lib==2"], ("3.12", "2")),
        (["lib"], ["lib==1", "engine==1"], ("3.11", "1")),
    ],
)
def test_python_is_upgraded_only_as_far_as_a_release_requires(resolve, log_lines, packages, overlays, expected):
    assert get_versions(resolve({"packages": packages}, *overlays)) == expected
    assert expected[0] == "3.11" or any("Python 3.12" in line for line in log_lines)


@pytest.mark.parametrize(("packages", "overlays"), [(["lib"], []), (["lib==1"], ["lib"])])
def test_pinned_python_is_kept_and_blocked_upgrades_are_logged(resolve, log_lines, packages, overlays):
    assert get_versions(resolve({"python": "3.11", "packages": packages}, *overlays)) == ("3.11", "1")
    assert "lib stays at 1: 2 needs Python 3.12, and the stack asks for 3.11" in log_lines


def test_conflict_with_pinned_python_reports_the_required_version(resolve):
    with pytest.raises(stacks.ResolutionError, match=r"It resolves on Python 3\.12, but the stack asks for 3\.11"):
        resolve({"python": "3.11", "packages": ["lib==1"]}, "lib==2")


def test_python_without_wheels_for_another_package_is_not_selected(resolve, public_index, log_lines):
    public_index.files["engine-1.tar.gz"] = ("engine", ">=3.8", b"")
    assert get_versions(resolve({"packages": ["engine==1", "lib==1"]}, "lib")) == ("3.11", "1")
    assert any(line.startswith("lib stays at 1: 2 needs a newer Python") for line in log_lines)
    assert "engine-1.tar.gz" not in public_index.requested_names


@pytest.mark.parametrize(
    ("specifier", "expected"), [(">=3.13", ("3.13", "2")), ("<3.11", ("3.10", "1")), ("~=3.11.0", ("3.11", "1"))]
)
def test_project_requires_python_is_respected(resolve, write_application, specifier, expected):
    assert get_versions(resolve(write_application("lib", extra_toml=f'requires-python = "{specifier}"\n'))) == expected


def test_lock_with_per_python_pins_keeps_the_default_python(resolve, tmp_path):
    (tmp_path / "pins.txt").write_text("lib==1; python_version < '3.12'\nlib==2; python_version >= '3.12'\n")
    assert get_versions(resolve({"requirements": "pins.txt"})) == ("3.11", "1")


@pytest.mark.parametrize(("name", "expected"), [("x-latest", (NEWEST_PYTHON, "2")), ("x-2023", ("3.11", "1"))])
def test_refresh_upgrades_python_only_for_latest_stacks(resolve, tmp_path, monkeypatch, name, expected):
    monkeypatch.setattr(importlib.import_module("windthrow.stacks.resolve"), "get_shipped_directory", lambda: tmp_path)
    (tmp_path / f"{name}.toml").write_text('python = "3.11"\npackages = ["lib"]\n')
    (tmp_path / f"{name}.lock").write_text("lib==1\n")
    assert get_versions(resolve(name)) == ("3.11", "1")
    assert get_versions(resolve(name, refresh=True)) == get_versions(resolve(name)) == expected


@pytest.fixture
def bisect(resolve, public_index, tmp_path, log_lines, monkeypatch):
    """Bisect `lib` from 0 to its newest release. Runs are stubbed: a release passes if it is below `first_bad`."""
    public_index.add_release("lib", "0")
    public_index.add_release("ray", "1")
    (tmp_path / "job.py").touch()
    monkeypatch.setattr(State, "from_judgement", lambda result, expect: State(verdict=result.verdict))

    def run_bisect(stack, first_bad, on_run=lambda: None):
        def run_all(setups, at_once):
            on_run()
            verdict = "passed" if setups[0].lock.versions["lib"] < first_bad else "failed"
            return [SimpleNamespace(verdict=verdict, dir="record") for _ in setups]

        (tmp_path / "s.yaml").write_text(f"stack: {stack}\nworkload: {{script: job.py}}\n")
        session = SimpleNamespace(
            prepare_cell=lambda cell: prepare_cell(cell, "local", log_lines.append),
            echo=lambda text, style="": log_lines.append(text),
            log=log_lines.append,
            run_all=run_all,
        )
        endpoints = parse_version("--good", "0"), None
        assert run_bisection(session, cells.load_cells(tmp_path / "s.yaml")[0], "lib", endpoints, 1, 1) == 0
        return "\n".join(log_lines)

    return run_bisect


def test_bisect_upgrades_python_only_for_releases_that_require_it(bisect):
    output = bisect("{packages: [ray, lib==0]}", "2")
    assert "3 releases of lib: 0 1 2" in output and "first bad release of lib is 2" in output
    assert "lib 2 (the bad end): failed, 1 of 1; it also installed Python 3.12" in output
    assert "lib 1 (good): passed, 1 of 1\n" in output


def test_bisect_on_pinned_python_reports_excluded_releases(bisect):
    output = bisect("{python: 3.11, packages: [ray, lib==0]}", "1")
    assert "2 releases of lib: 0 1" in output
    assert "lib 2 needs a newer Python, and the stack asks for 3.11" in output


def test_bisect_ends_at_the_newest_resolvable_release(bisect):
    output = bisect("{packages: [ray, engine==1, lib==0]}", "1")
    assert "lib 2: skipped" in output and "first bad release of lib is 1" in output


def test_bisect_aborts_on_outage_without_skipping_a_release(bisect, public_index, log_lines):
    with pytest.raises(HarnessError, match="is unavailable"):
        bisect("{packages: [ray, lib==0]}", "2", lambda: setattr(public_index, "outage_status", 401))
    assert not any("skipped" in line for line in log_lines)


def test_overlay_changes_a_pin_rather_than_use_a_very_old_dependency(resolve, public_index):
    for version in ("1", "2"):
        public_index.add_release("array", version)
    for version in range(1, 12):
        public_index.add_release("compiler", str(version), dependencies=["array<2"] if version > 1 else [])
    public_index.add_release("base", "1", dependencies=["array"])
    public_index.add_release("extra", "1", dependencies=["compiler"])
    versions = resolve({"packages": ["base"]}, "extra").versions
    assert (versions["compiler"], versions["array"]) == ("11", "1")
