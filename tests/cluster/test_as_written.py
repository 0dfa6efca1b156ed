"""Jobs run unmodified, with their original launch commands."""

import json
import shutil
from pathlib import Path

import pytest

slow = pytest.mark.slow
DASK_CONFIG = {"cluster": {"engine": "dask"}}
KILL = [{"kind": "kill", "rank": 1, "at": {"round": 3}}]
TRAINING_CELLS = [
    "!echo from a shell\n%env UNUSED=1",
    "import dask.array as da, os\nfrom distributed import Client\nfrom xgboost import dask as dxgb\nclient = Client()",
    "print(open('../data/note.txt').read(), os.environ['TOKEN'])",
    "x = da.random.default_rng(0).normal(size=(800, 4), chunks=(100, 4))\n"
    "dxgb.train(client, {}, dxgb.DaskDMatrix(client, x, x[:, 0]), 6)\n"
    "6 * 7",
]


@pytest.fixture
def job_directory(tmp_path):
    return shutil.copytree(Path(__file__).with_name("as_written"), tmp_path / "job")


@pytest.fixture
def run_workload(run_scenario, job_directory):
    def write_and_run(workload, **config):
        (job_directory / "job.yaml").write_text(json.dumps({"workload": workload, **config}, indent=1))
        return run_scenario(job_directory / "job.yaml")

    return write_and_run


def list_rank_nodes(run):
    return sorted(fit.node for fit in run.record.history.fits.values())


def write_notebook(file, cells, encoding="utf-8"):
    code_cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    kernel = {"kernelspec": {"name": "conda-env-mine", "display_name": "mine", "language": "python"}}
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": kernel}
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({**notebook, "cells": [{**code_cell, "source": source} for source in cells]}), encoding)


@pytest.mark.parametrize(
    ("client_mode", "call"),
    [
        ("cluster", "LocalCluster"),
        pytest.param("keywords", "Client(n_workers=…)", marks=slow),
        pytest.param("address", "Client(address=…)", marks=slow),
    ],
)
def test_dask_job_adopts_test_cluster(run_workload, client_mode, call):
    result = run_workload({"script": "one_machine_dask.py", "args": [client_mode]}, **DASK_CONFIG).only_run
    assert (result["verdict"], list_rank_nodes(result)) == ("passed", ["worker-0", "worker-1"]), result
    assert any(line.startswith(f"adopted: for {call} at one_machine_dask.py:") for line in result["evidence"])


@slow
@pytest.mark.parametrize("stack", ["ray-2.9", "ray-2021"])
def test_ray_job_adopts_test_cluster(run_workload, stack):
    result = run_workload({"script": "one_machine_ray.py"}, stack=stack).only_run
    assert (result["verdict"], list_rank_nodes(result)) == ("passed", ["worker-0", "worker-1"]), result
    assert "adopted: for ray.init(num_cpus=…, object_store_memory=…) at one_machine_ray.py:7" in result["evidence"][0]


@slow
def test_job_that_exceeds_cluster_resources_is_inconclusive(run_workload):
    config = {"stack": "ray-2.9", "cluster": {"workers": 1}, "limits": {"stall": "5s"}}
    result = run_workload({"script": "one_machine_ray.py"}, **config).only_run
    assert result["verdict"] == "inconclusive"
    assert result["reason"].endswith("set `cluster: {workers: 2, cpus: 2}`")


@slow
@pytest.mark.parametrize("options", [[], ["--no-wait"]], ids=["waiting", "not waiting"])
def test_fault_is_injected_into_submitted_ray_job(run_workload, options):
    result = run_workload({"command": ["bash", "submit.sh", *options]}, stack="ray-2.9", faults=KILL).only_run
    assert (result["verdict"], result["faults"][0]["landed"]) == ("failed", True), result
    assert result["reason"].endswith("one_machine_ray.py:9")


@slow
@pytest.mark.parametrize("launcher", [["python"], ["spark-submit", "--master", "local[2]"]], ids=lambda argv: argv[0])
def test_spark_job_adopts_test_cluster(run_workload, launcher):
    result = run_workload(
        {"command": [*launcher, "one_machine_spark.py"]}, cluster={"engine": "spark", "cpus": 1}
    ).only_run
    assert (result["verdict"], list_rank_nodes(result)) == ("passed", ["worker-0", "worker-1"]), result
    assert "adopted: for the master local[*]" in result["evidence"][0]


@slow
@pytest.mark.parametrize("stack", ["ray-latest", "ray-2.9"])
def test_tune_default_storage_is_shared_and_reported_as_hazard(run_workload, stack):
    result = run_workload({"script": "one_machine_tune.py"}, stack=stack).only_run
    assert result["verdict"] == "passed"
    assert any(hazard.startswith("its storage is not shared") for hazard in result["hazards"])


@slow
def test_unshared_storage_gives_hint_without_adoption(run_workload):
    result = run_workload({"script": "one_machine_tune.py"}, cluster={"adopt": False}).only_run
    assert any(
        line.startswith("hint: ~/ray_results is not storage that the nodes share") for line in result["evidence"]
    )


def test_fault_is_injected_into_notebook_and_executed_copy_is_saved(run_workload, job_directory, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2-hunter2")
    write_notebook(job_directory / "books/train.ipynb", TRAINING_CELLS, "utf-8-sig")
    (job_directory / "note.txt").write_text("a note")
    workload = {"notebook": "books/train.ipynb", "mounts": {"data/note.txt": "note.txt"}, "env_from_host": "TOKEN"}
    result = run_workload(workload, faults=KILL, **DASK_CONFIG).only_run
    assert result["verdict"] == "failed"
    assert result["reason"].endswith("at books/train.ipynb[4]:2")
    assert "from a shell" in result.read_output()
    notebook, twin_notebook = (
        json.loads(Path(result["dir"], name, "executed.ipynb").read_text()) for name in (".", "twin")
    )
    assert [cell["outputs"][-1]["output_type"] for cell in (notebook["cells"][3], twin_notebook["cells"][3])] == [
        "error",
        "execute_result",
    ]
    assert twin_notebook["cells"][2]["outputs"][0]["text"] == ["a note [secret]\n"]


@slow
def test_papermill_runs_notebook(run_workload, job_directory):
    write_notebook(job_directory / "train.ipynb", [TRAINING_CELLS[1], TRAINING_CELLS[3]])
    result = run_workload({"command": "papermill -k python3 train.ipynb out.ipynb"}, **DASK_CONFIG).only_run
    assert (result["verdict"], len(list_rank_nodes(result))) == ("passed", 2), result


def test_missing_program_is_input_error(run_workload):
    result = run_workload({"command": ["no-such-program", "x"]}, **DASK_CONFIG)
    assert result.cli_exit_code == 2
    assert "workload.command: no-such-program not found on the node" in result.stderr_text
