"""`windthrow matrix` and pytest, as a user runs them. Only the last test starts clusters."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from tests.support.processes import filter_alive, list_descendants

SCRIPTED_ENV = {**os.environ, "PYTEST_PLUGINS": "tests.matrix.scripted", "PYTHONPATH": str(Path(__file__).parents[2])}


@pytest.fixture
def write_scenario(tmp_path):
    """A function that writes scenarios/s.yaml, with a case for each keyword, whose value is the job's arguments."""
    directory = tmp_path / "scenarios"
    directory.mkdir()
    (directory / "job.py").touch()
    (directory / "compose.yaml").write_text("services: {web: {image: nginx}}\n")

    def write_cases(extra_yaml="", **cases):
        lines = "".join(f"  {name}: {{workload: {{args: [{actions}]}}}}\n" for name, actions in cases.items())
        (directory / "s.yaml").write_text(f"stack: ray-2.9\nworkload: {{script: job.py}}\n{extra_yaml}cases:\n{lines}")

    return write_cases


@pytest.fixture
def run_cli(windthrow, tmp_path):
    return lambda *arguments: windthrow(*arguments, cwd=tmp_path, env=SCRIPTED_ENV)


@pytest.fixture
def run_pytest(tmp_path):
    def run_process(*arguments, env=SCRIPTED_ENV):
        argv = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *arguments]
        return subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run_process


def read_report(directory):
    cells = json.loads((directory / "report.json").read_text())["cells"]
    return {cell["cell"]: (cell["verdict"], cell["cause"], cell["change"]) for cell in cells}


def test_known_failures_pass_and_changes_fail_until_accepted(write_scenario, run_cli, tmp_path):
    (tmp_path / "conftest.py").write_text("raise SystemExit('the project has tests of its own')\n")
    write_scenario(known="old", steady="pass", flaky="pass, now, pass, pass", dropped="pass")
    first_run = run_cli("matrix", "-j", "1", "--reruns", "0", "--json")
    assert first_run.cli_exit_code == 1, first_run.stderr_text
    assert {case: run["verdict"] for case, run in first_run.runs_by_case.items()} == {
        "known": "failed",
        **dict.fromkeys(["steady", "flaky", "dropped"], "passed"),
    }
    assert run_cli("accept").cli_exit_code == 0

    write_scenario(known="old", steady="now", flaky="pass, now, pass, pass")
    second_run = run_cli("matrix", "-j", "2")
    assert second_run.cli_exit_code == 1
    assert "4 cells: 2 regressed; 1 missing; 1 unchanged" in second_run.stdout_text
    assert "flaky    1 of 3: failed, passed, passed" in second_run.stdout_text
    assert "runs     failed, failed, failed" in second_run.stdout_text
    assert len(list(tmp_path.glob("results/*-known-*"))) == 2

    assert run_cli("accept").cli_exit_code == 0
    third_run = run_cli("matrix", "-j", "1")
    assert (third_run.cli_exit_code, "3 cells: 3 unchanged" in third_run.stdout_text) == (0, True)


def test_merged_shards_equal_full_run_and_missing_shard_fails(write_scenario, run_cli, tmp_path):
    write_scenario(a="pass", b="oops", c="pass")
    for results, shard in (("whole", "1/1"), ("first", "1/2"), ("second", "2/2")):
        run_cli("matrix", "-j", "1", "--reruns", "0", "--results", results, "--shard", shard)
    assert (
        run_cli("report", "whole").cli_exit_code
        == run_cli("report", "first", "second", "-o", "merged").cli_exit_code
        == 1
    )
    assert read_report(tmp_path / "merged") == read_report(tmp_path / "whole/report")
    assert len(list(tmp_path.glob("first/*-s-*"))) == 2 and len(list(tmp_path.glob("second/*-s-*"))) == 1
    partial_report = run_cli("report", "first")
    assert (partial_report.cli_exit_code, read_report(tmp_path / "first/report")["s/b"]) == (3, ("lost", "", "lost"))


def test_killed_or_stuck_worker_loses_only_its_cell(write_scenario, run_cli):
    write_scenario(a="die", b="pass", c="hang", d="pass")
    result = run_cli("matrix", "-j", "1", "--give-up", "15s")
    assert result.cli_exit_code == 3
    assert "s/a: lost\n  reason   its pytest worker died" in result.stdout_text
    assert "had not ended after 15s" in result.stdout_text
    assert "4 cells: 2 lost; 2 as expected" in result.stdout_text


def test_unresolvable_combination_is_not_a_failure(write_scenario, run_cli, tmp_path):
    write_scenario(a="pass")
    (tmp_path / "axes.yaml").write_text("packages.xgboost: [2.0.3, 0.0.404]\n")
    result = run_cli("matrix", "-j", "1", "--axes", "axes.yaml")
    assert (result.cli_exit_code, "2 cells: 1 as expected; 1 unresolvable" in result.stdout_text) == (0, True), result


def test_invalid_input_aborts_matrix_before_start(write_scenario, run_cli, tmp_path):
    write_scenario(a="pass")
    (tmp_path / "scenarios/baseline.toml").write_text("format = 1\ncells = 3\n")
    result = run_cli("matrix")
    assert (result.cli_exit_code, result.stderr_text.startswith("scenarios/baseline.toml:2: cells: ")) == (2, True)
    assert not (tmp_path / "results").exists()


def test_pytest_runs_cells_as_tests(write_scenario, run_pytest, tmp_path):
    write_scenario(good="pass", bad="oops", spared="pass")
    first_run = run_pytest("scenarios", "-n", "2", "-k", "not spared", "--junitxml=junit.xml", "--windthrow-reruns=0")
    assert first_run.returncode == 1, first_run.stdout
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    failures = {case.get("name"): case.findtext("failure") for case in cases}
    assert failures.keys() == {"good", "bad"} and failures["good"] is None and "ValueError: oops" in failures["bad"]
    assert len(list(tmp_path.glob("results/matrix/*.sheet.jsonl"))) == 1

    baseline = 'format = 1\n[cells."s/bad"]\nverdict = "failed"\ncause = "ValueError: oops"\n'
    (tmp_path / "scenarios/baseline.toml").write_text(baseline + '[cells."s/gone"]\nverdict = "passed"\n')
    rerun = run_pytest("--lf")
    assert " 1 passed" in rerun.stdout
    assert (rerun.returncode, "s/gone: missing" in rerun.stdout) == (1, True)


def test_pytest_reports_scenario_error_with_line(write_scenario, run_pytest):
    write_scenario("expect: recoverd\n", a="pass")
    result = run_pytest("scenarios")
    assert (result.returncode, "s.yaml:3:1: " in result.stdout, "Traceback" in result.stdout) == (2, True, False)


def test_plugin_imports_no_heavy_modules_for_unrelated_tests(run_pytest, tmp_path):
    (tmp_path / "ci.yaml").write_text("script: make\n")
    assertion = "'windthrow.tools.matrix.plugin' in sys.modules"
    assertion += " and not {'pydantic', 'ruamel.yaml', 'psutil'} & set(sys.modules)"
    (tmp_path / "test_mine.py").write_text(f"import sys\ndef test(): assert {assertion}\n")
    result = run_pytest(env=os.environ)
    assert (result.returncode, " 1 passed" in result.stdout) == (0, True), result.stdout


@pytest.mark.cluster
def test_killed_worker_stops_its_cluster_and_next_cell_runs(write_scenario, tmp_path):
    write_scenario("cluster: {workers: 1}\n", doomed="'600'", spared="'0'")
    (tmp_path / "scenarios/job.py").write_text("import sys, time\nprint('begun')\ntime.sleep(int(sys.argv[1]))\n")
    argv = [sys.executable, "-m", "windthrow", "matrix", "-j", "1", "--backend", "local", "--give-up", "5m"]
    with psutil.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as matrix:
        while not list(tmp_path.glob("results/*-doomed-*/logs/head/job.log")):
            with pytest.raises(psutil.TimeoutExpired):
                matrix.wait(0.2)
        (worker,) = matrix.children()
        cluster = list_descendants(worker)
        assert "raylet" in [process.info["name"] for process in cluster]
        worker.kill()
        stdout = matrix.communicate()[0]
    assert (matrix.returncode, "s/doomed: lost" in stdout, "s/spared: passed" in stdout) == (3, True, True), stdout
    assert not filter_alive(cluster)
