"""Which files are uploaded to the nodes, and where; and the scenario that `windthrow new` generates."""

import pytest

from windthrow.common import source_files
from windthrow.common.errors import InputError
from windthrow.job import assembly
from windthrow.scenario import cells


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)


def load_job(path, text=None):
    if text:
        path.write_text(text)
    cell = cells.load_cells(path)[0]
    return assembly.assemble_job(cell.spec.workload, cell.spec.cluster, cell.directory)


def test_files_above_scenario_keep_relative_paths(tmp_path):
    create_files(tmp_path, "src/train.py", "src/lib/a.py", "faults/s.yaml", "data/rows.csv")
    text = "workload: {script: ../src/train.py, files: [../src], mounts: {data: ../data}, args: [$WINDTHROW_SHARED/x]}"
    job = load_job(tmp_path / "faults/s.yaml", text)
    assert (job.working_directory, set(job.files)) == ("/windthrow/work/faults", {"src/train.py", "src/lib/a.py"})
    assert job.mounts == {"faults/data": tmp_path / "data"}
    assert job.command[-2:] == ["../src/train.py", "/windthrow/shared/x"]


def test_directory_upload_skips_ignored_files_records_and_mounts(tmp_path):
    ignored_paths = (".git/HEAD", "env/pyvenv.cfg", "env/lib/x.py", f"out/{source_files.RESULTS_MARKER}", "data/big")
    create_files(tmp_path, "pkg/train.py", "pkg/__pycache__/x.pyc", *ignored_paths)
    job = load_job(tmp_path / "s.yaml", "workload: {module: pkg.train, files: ., mounts: {data: data}}")
    assert set(job.files) == {"pkg/train.py", "s.yaml"}


def test_oversized_upload_is_rejected(tmp_path):
    create_files(tmp_path, "train.py")
    with (tmp_path / "rows.bin").open("wb") as file:
        file.truncate(assembly.MAX_BYTES + 1)
    with pytest.raises(InputError, match="under `mounts`"):
        load_job(tmp_path / "s.yaml", "workload: {script: train.py, files: [rows.bin]}")


@pytest.mark.parametrize("edited_path", ["train.py", "data/rows.csv"])
def test_editing_file_or_mount_changes_fingerprint(tmp_path, edited_path):
    create_files(tmp_path, "train.py", "data/rows.csv")
    job = load_job(tmp_path / "s.yaml", "workload: {script: train.py, mounts: {data: data}}")
    old_fingerprint = job.compute_fingerprint()
    (tmp_path / edited_path).write_text("something else")
    assert job.compute_fingerprint() != old_fingerprint


def test_new_detects_sibling_modules_requirements_and_data(windthrow, tmp_path):
    create_files(tmp_path, "my job/train.py", "my job/features.py", "my job/requirements.txt", "my job/data/rows.csv")
    assert windthrow("new", "my job/train.py", cwd=tmp_path).cli_exit_code == 0
    job = load_job(tmp_path / "train.yaml")
    assert (set(job.files), set(job.mounts)) == ({"my job/train.py", "my job/features.py"}, {"data"})
    assert cells.load_cells(tmp_path / "train.yaml")[0].spec.stack.requirements == "my job/requirements.txt"


def test_new_runs_package_file_as_module(windthrow, tmp_path):
    create_files(tmp_path, "setup.py", "src/churn/__init__.py", "src/churn/train.py")
    windthrow("new", "src/churn/train.py", cwd=tmp_path)
    spec = cells.load_cells(tmp_path / "train.yaml")[0].spec
    assert (spec.workload.module, spec.stack.project) == ("churn.train", ".")


def test_new_copies_uninstallable_package(windthrow, tmp_path):
    create_files(tmp_path, "requirements.txt", "src/churn/__init__.py", "src/churn/train.py")
    (tmp_path / "pyproject.toml").write_text("[tool.black]")
    windthrow("new", "src/churn/train.py", cwd=tmp_path)
    job = load_job(tmp_path / "train.yaml")
    assert (job.command[-1], job.environment) == ("churn.train", {"PYTHONPATH": "src"})
    assert "src/churn/train.py" in job.files
    assert cells.load_cells(tmp_path / "train.yaml")[0].spec.stack.requirements == "requirements.txt"


def test_new_never_overwrites(windthrow, tmp_path):
    create_files(tmp_path, "train.py", "train.yaml")
    assert windthrow("new", "train.py", cwd=tmp_path).cli_exit_code == 2
    assert (tmp_path / "train.yaml").read_text() == "train.yaml"
