"""Which changes invalidate a project's wheel or a job's fingerprint."""

import os
import subprocess
import zipfile

import pytest

from tests.matrix.results_files import make_cell, make_entry, write_shard
from windthrow.common import cache
from windthrow.common.errors import InputError
from windthrow.job import assembly
from windthrow.record.writer import Writer
from windthrow.scenario import cells
from windthrow.stacks import local
from windthrow.tools.matrix import baseline

PROJECT = """\
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
[project]
name = "tiny"
version = "1.0"
description = "tiny"
"""
SCENARIO = "workload: {module: tiny, files: .}\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("WINDTHROW_CACHE", str(tmp_path / "own cache"))
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/__init__.py").write_text("ANSWER = 1\n")
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (tmp_path / "s.yaml").write_text(SCENARIO)
    return tmp_path


def build_wheel(project):
    """Return the wheel's requirement, and whether it had to be built."""
    log_lines = []
    return local.make_requirement(project, "3.11", log_lines.append), "building" in " ".join(log_lines)


def assemble_scenario(project, text=None):
    if text:
        (project / "s.yaml").write_text(text)
    cell = cells.load_cells(project / "s.yaml")[0]
    return assembly.assemble_job(cell.spec.workload, cell.spec.cluster, cell.directory)


def write_outputs(project, results):
    """Write every kind of windthrow output into `results`, a directory without a marker."""
    Writer(results / "a renamed record", {}, {"workload": {"module": "tiny"}})
    (results / "20250101-120000-s-default-0b0694").mkdir()
    (results / "20250101-120000-s-default-0b0694/scenario.yaml").write_text("still being written")
    results_file = write_shard(results, [make_cell("s/a")], [])
    results_file.with_name(results_file.name.replace(".sheet.jsonl", ".log")).write_text("pytest's output")
    (results / "hunt-20250101-120000-7").mkdir()
    (results / "hunt-20250101-120000-7/failed-1.yaml").write_text(SCENARIO)
    (results / "report").mkdir()
    for name in ("index.html", ".windthrow-results"):
        (results / "report" / name).touch()
    baseline.write_baseline(project / "on-docker.toml", {"s/a": make_entry("passed")})
    (project / "baseline.toml").write_text('format = 1\n[cells."s/a"]\nverdict = "passed"\n')
    with zipfile.ZipFile(project / "s.zip", "w") as kit:
        kit.writestr("kit.json", "{}")
        kit.writestr("ISSUE.md", "")
    cache.ensure_entry("twins", "one", lambda directory: (directory / "log").touch())


@pytest.mark.parametrize(("results", "is_git_repo"), [(".", False), ("results", True)])
def test_windthrow_outputs_are_excluded_from_project_and_job(project, results, is_git_repo):
    if is_git_repo:
        subprocess.run(["git", "init", "--quiet", project], check=True)
    wheel, files = build_wheel(project)[0], assemble_scenario(project).files
    write_outputs(project, project / results)
    assert (build_wheel(project), assemble_scenario(project).files) == ((wheel, False), files)


def test_user_files_with_output_like_names_are_included(project):
    names = {"baseline.toml", "results/run.json", "matrix/train.log", "data.zip"}
    for name in names:
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("format = 1\n")
    assert names <= set(assemble_scenario(project).files)


def test_editing_a_scenario_changes_neither_the_wheel_nor_the_twin(project):
    wheel, fingerprint = build_wheel(project)[0], assemble_scenario(project).compute_fingerprint()
    edited_job = assemble_scenario(project, SCENARIO + "expect: failed\n")
    assert (build_wheel(project), edited_job.compute_fingerprint()) == ((wheel, False), fingerprint)


def test_edit_outside_the_wheel_keeps_its_requirement(project):
    wheel = build_wheel(project)[0]
    (project / "notes.txt").write_text("new")
    assert build_wheel(project) == (wheel, True)


def test_editing_a_packaged_scenario_changes_the_wheel(project):
    (project / "tiny/shipped.yaml").write_text(SCENARIO)
    wheel = build_wheel(project)[0]
    (project / "tiny/shipped.yaml").write_text(SCENARIO + "expect: failed\n")
    assert build_wheel(project)[0] != wheel


@pytest.mark.parametrize("workload_yaml", ["files: [other.yaml]", "files: ., args: [--config=other.yaml]"])
def test_editing_a_referenced_scenario_changes_the_fingerprint(project, workload_yaml):
    (project / "other.yaml").write_text(SCENARIO)
    job = assemble_scenario(project, f"workload: {{module: tiny, {workload_yaml}}}\n")
    old_fingerprint = job.compute_fingerprint()
    (project / "other.yaml").write_text(SCENARIO + "expect: failed\n")
    assert job.compute_fingerprint() != old_fingerprint


def test_a_checkout_of_another_user_is_built_without_its_ignored_files(project, monkeypatch):
    subprocess.run(["git", "init", "--quiet", project], check=True)
    (project / ".gitignore").write_text("*.log\n")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    assert b"dubious ownership" in subprocess.run(["git", "status"], cwd=project, capture_output=True).stderr
    wheel = build_wheel(project)[0]
    (project / "build.log").touch()
    assert build_wheel(project) == (wheel, False)


def test_checkout_that_git_cannot_read_is_an_input_error(project):
    (project / ".git").write_text("gitdir: /no/such/folder\n")
    with pytest.raises(InputError, match="git cannot list"):
        build_wheel(project)


@pytest.mark.parametrize(
    ("key", "target", "message"),
    [
        ("files: data", "gone", "dangling"),
        ("mounts: {data: data}", "gone", "dangling"),
        ("mounts: {data: data}", "link", "dangling"),
        ("mounts: {data: data}", "../pyproject.toml", "does not exist on a node"),
        ("mounts: {data: data}", "{project}/data/rows", "does not exist on a node"),
    ],
)
def test_link_that_would_dangle_on_a_node_is_an_input_error(project, key, target, message):
    (project / "data").mkdir()
    (project / "data/rows").touch()
    (project / "data/link").symlink_to(target.format(project=project))
    with pytest.raises(InputError, match=f"data/link: .*{message}"):
        assemble_scenario(project, f"workload: {{module: tiny, {key}}}\n")


def test_resolvable_links_and_editor_locks_are_accepted(project):
    for name in ("data", "more"):
        (project / name).mkdir()
        (project / name / "rows").touch()
    for name, target in {"a": "rows", "b": "../more/rows", "c": "../tiny", ".#rows": "user@host.1"}.items():
        (project / "data" / name).symlink_to(target)
    job = assemble_scenario(project, "workload: {module: tiny, mounts: {data: data, more: more}}\n")
    assert set(job.mounts) == {"data", "more"}
