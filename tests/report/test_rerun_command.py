"""The command under "Repeat it" selects one cell, with the Python and the packages of its record."""

import html
import os
import re
import shlex
from pathlib import Path

import pytest

from tests.record_builder import RecordBuilder
from tests.report.records import finish_record
from windthrow import api
from windthrow.record.reader import Record
from windthrow.scenario import catalogue, cells
from windthrow.tools.matrix.results_file import PlannedCell
from windthrow.tools.report import rerun_command


@pytest.fixture
def get_argv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def build_argv(command="", config=(), **metadata):
        builder = RecordBuilder(tmp_path / "results/my run", stack="ray-2.9", **dict(config)).exit_job()
        directory = finish_record(builder)
        builder.writer.update_metadata(**metadata)
        return shlex.split(rerun_command.build_command(Record(directory), PlannedCell(id="s/a", command=command)))

    return build_argv


def test_matrix_command_names_its_record(get_argv):
    assert get_argv("windthrow matrix s.yaml") == ["windthrow", "matrix", "s.yaml", "--lock", "results/my run"]


def test_option_that_overrides_axis_removes_it_from_cell_name(get_argv):
    axes = {"workload.trainer": "xgboost_ray", "packages.xgboost": "next"}
    argv = get_argv(config={"packages": {"xgboost": "2.1.4"}}, axes=axes, overlays=["/src/xgboost_ray"])
    assert argv[3:5] == ["--cell", "s/a[workload.trainer=xgboost_ray]"]
    assert argv[-6:] == ["--with", "xgboost==2.1.4", "--with", "/src/xgboost_ray", "--lock", "results/my run"]


def test_rerun_command_selects_exactly_one_cell(get_argv, tmp_path, monkeypatch):
    [cell] = [
        candidate
        for candidate in cells.load_cells(catalogue.find_scenario("actor_death"))
        if candidate.name == "restart[workload.trainer=lightgbm_ray]"
    ]
    argv = get_argv(scenario=cell.scenario, case=cell.case, axes=dict(cell.axes), exact=True)
    monkeypatch.setattr("windthrow.cluster.backends.select_backend", lambda name: "local")
    monkeypatch.setattr(api.Batch, "prepare_cell", lambda batch, candidate: (candidate.id, candidate.lock_record))
    monkeypatch.setattr(api.Batch, "run_all", lambda batch, setups, at_once: setups)
    assert api.run("actor_death", cell=argv[4], lock=argv[-1], results=tmp_path) == [(cell.id, Path(argv[-1]))]
    assert (argv[3], argv[-3]) == ("--cell", "--exact")
    with pytest.raises(api.InputError, match="unknown cell"):
        api.run("actor_death", cell="no such", results=tmp_path)


@pytest.mark.slow
@pytest.mark.nightly
@pytest.mark.cluster
@pytest.mark.timeout(2400)
def test_command_repeats_refreshed_versions_on_warm_and_empty_cache(windthrow, tmp_path):
    """After the refresh, the stack resolves to another Python and XGBoost, as it may after a later release."""
    scenario = """
        stack: {python: "%s", packages: ["dask[dataframe,distributed]", "%s", scikit-learn]}
        workload: {trainer: xgboost_dask, rounds: 3}
    """.replace("\n        ", "\n")

    def run_cli(cache_name, *arguments):
        result = windthrow(*arguments, cwd=tmp_path, env=os.environ | {"WINDTHROW_CACHE": str(tmp_path / cache_name)})
        assert result.cli_exit_code == 0, result.stdout_text + result.stderr_text
        return result

    def read_stack(result):
        record = result.only_run.record
        return record.metadata["python"], (record.directory / "stack.lock").read_text()

    (tmp_path / "s.yaml").write_text(scenario % ("3.12", "xgboost"))
    expected = read_stack(run_cli("warm", "matrix", "s.yaml", "--refresh", "--json"))
    run_cli("warm", "report")
    [page] = tmp_path.glob("results/report/runs/*.html")
    _, *arguments = shlex.split(html.unescape(re.search(r'id="command">(.*?)</pre>', page.read_text())[1]))
    (tmp_path / "s.yaml").write_text(scenario % ("3.11", "xgboost<3"))
    for cache_name in ("warm", "empty"):
        assert read_stack(run_cli(cache_name, *arguments, "--json")) == expected
