"""A kit contains the code and settings that the job uses, and no data unless it is requested."""

import io
import json
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.common.errors import InputError
from windthrow.common.programs import uv
from windthrow.job import launchers
from windthrow.job.assembly import assemble_job
from windthrow.scenario.cells import Overrides
from windthrow.tools.kit import safety
from windthrow.tools.kit.pack import pack_kit

PRIVATE = "Acme" + "Customer"
PACKAGE = {
    "shop/__init__.py": "",
    "shop/train.py": "from . import features\nprint(features.NAME, 'rows.csv', 'customers.json')",
    "shop/features.py": "from shop.deep.base import NAME",
    "shop/deep/__init__.py": "",
    "shop/deep/base.py": "NAME = 'trained'",
    "shop/pricing.py": f"CLIENT = '{PRIVATE}'",
    "shop/rows.csv": PRIVATE,
    "shop/customers.json": json.dumps([PRIVATE]),
    "shop/deep/labels.yaml": f"- {PRIVATE}",
}


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def write_wheel(directory, files, package="shop"):
    """Return the wheel's line for a lock file."""
    files = files | {
        f"{package}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n",
        f"{package}-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(wheel := directory / f"{package}-1-py3-none-any.whl", "w") as archive:
        for name, text in (files | {f"{package}-1.dist-info/RECORD": ",,\n".join(files)}).items():
            archive.writestr(name, text)
    return f"{package} @ {wheel.as_uri()}\n"


def read_members(file):
    """Return the members of the zip `file`, and those of the wheels in it."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for name in [name for name in members if name.endswith(".whl")]:
        members |= read_members(io.BytesIO(members.pop(name)))
    return members


def list_private_members(file):
    return sorted(name for name, data in read_members(file).items() if PRIVATE.encode() in data)


def run_python(directory, *args):
    return subprocess.run([sys.executable, *args], cwd=directory, capture_output=True, text=True, check=True).stdout


def test_notebook_is_packed_without_outputs(project, record_failure, tmp_path):
    code = {"cell_type": "code", "source": ["%time\n", "import helper"], "outputs": [{"text": PRIVATE}]}
    cells = [
        code | {"metadata": {"tags": ["parameters"], "cached": PRIVATE}},
        {"cell_type": "markdown", "source": "", "attachments": {"plot.png": PRIVATE}},
    ]
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {"widgets": PRIVATE}, "cells": cells}
    write_files(project, {"train.ipynb": "\ufeff" + json.dumps(notebook), "helper.py": ""})
    manifest = pack_kit(record_failure(script=None, notebook="train.ipynb", files=["helper.py"]), tmp_path / "kit.zip")
    assert list_private_members(tmp_path / "kit.zip") == []
    assert "the stored outputs of train.ipynb" in manifest.left_out
    with safety.open_kit(tmp_path / "kit.zip", Overrides()) as (_, cell):
        assert launchers.read_notebook_code(cell.directory / "train.ipynb") == ["%time\nimport helper"]
        assert json.loads((cell.directory / "train.ipynb").read_text())["cells"][0]["metadata"] == {
            "tags": ["parameters"]
        }
        assert (cell.directory / "helper.py").exists()


def test_package_runs_without_data_and_unused_modules(project, record_failure, tmp_path):
    write_files(project, PACKAGE)
    manifest = pack_kit(record_failure(script=None, module="shop.train"), tmp_path / "kit.zip")
    assert (list_private_members(tmp_path / "kit.zip"), manifest.lacks) == ([], ["3 data files"])
    with safety.open_kit(tmp_path / "kit.zip", Overrides()) as (_, cell):
        assert run_python(cell.directory, "-m", "shop.train").startswith("trained")


def test_project_wheel_runs_without_data_and_unused_modules(record_failure, tmp_path):
    pack_kit(
        record_failure(script=None, module="shop.train", pins=write_wheel(tmp_path, PACKAGE)), tmp_path / "kit.zip"
    )
    assert list_private_members(tmp_path / "kit.zip") == []
    with safety.open_kit(tmp_path / "kit.zip", Overrides()) as (_, cell):
        [wheel] = cell.directory.parent.glob("wheels/*.whl")
        uv.run_uv("pip", "install", "--offline", "--no-cache", "--target", tmp_path / "site", wheel)
    assert run_python(tmp_path / "site", "-m", "shop.train").startswith("trained")


def test_console_script_in_command_is_packed(record_failure, tmp_path):
    scripts = {
        "shop-1.dist-info/entry_points.txt": "[console_scripts]\nfit = shop.train:main\nbill = shop.pricing:main"
    }
    pack_kit(
        record_failure(script=None, command=["fit"], pins=write_wheel(tmp_path, PACKAGE | scripts)),
        tmp_path / "kit.zip",
    )
    assert ("shop/deep/base.py" in read_members(tmp_path / "kit.zip"), list_private_members(tmp_path / "kit.zip")) == (
        True,
        [],
    )


def test_library_under_test_keeps_all_modules(project, record_failure, tmp_path):
    write_files(project, {"job.py": "import xgboost", "other.py": PRIVATE})
    library = {"xgboost/__init__.py": "import_module(name)", "xgboost/dask.py": "", "xgboost/VERSION": "1"}
    pins = write_wheel(tmp_path, library | {"xgboost/rows.csv": PRIVATE}, "xgboost")
    pack_kit(record_failure(pins=pins, files=["."]), tmp_path / "kit.zip")
    assert (library.keys() - read_members(tmp_path / "kit.zip").keys(), list_private_members(tmp_path / "kit.zip")) == (
        set(),
        [],
    )


def test_bucket_is_empty_in_replay(project, record_failure, tmp_path):
    write_files(project, {"rows/a.csv": PRIVATE, "rows/b.yaml": PRIVATE, "job.py": "read('s3://acme/b.yaml')"})
    manifest = pack_kit(record_failure(buckets=[{"name": "acme", "from": "rows"}]), tmp_path / "kit.zip")
    assert (list_private_members(tmp_path / "kit.zip"), manifest.lacks) == ([], ["2 data files"])
    with safety.open_kit(tmp_path / "kit.zip", Overrides()) as (_, cell):
        assert assemble_job(cell.spec.workload, cell.spec.cluster, cell.directory).objects == {}
    assert [bucket.name for bucket in cell.spec.workload.buckets] == ["acme"]


@pytest.mark.parametrize(
    ("source", "files"),
    [
        ("import_module('plugin')", {"plugin.py": ""}),
        ("import_module(f'models.{name}')", {"models/tree.py": ""}),
        ("from models import *", {"models/__init__.py": "__all__ = ['tree']", "models/tree.py": ""}),
        ("run(['python', 'tools/step.py'])", {"tools/step.py": "import near", "tools/near.py": ""}),
        ("run(['python', '-m', 'step'])", {"step/__main__.py": ""}),
        ("system('bash step.sh')", {"step.sh": "python -m step", "step.py": ""}),
        ("main(config_path='conf')", {"conf/model/a.yaml": "_target_: models.tree.Tree", "models/tree.py": ""}),
        ("open('params.json'), open('job.toml')", {"params.json": "{}", "job.toml": ""}),
        (
            "import lib",
            {"src/lib/__init__.py": "from .a import b", "src/lib/a/b.py": "from .. import c", "src/lib/c.py": ""},
        ),
    ],
)
def test_indirectly_referenced_code_and_settings_are_packed(source, files, project, record_failure, tmp_path):
    write_files(project, {"job.py": f'"""Unlike other.py."""\n{source}', "other.py": PRIVATE, **files})
    manifest = pack_kit(record_failure(files=["."]), tmp_path / "kit.zip")
    assert (sorted(manifest.contents), manifest.lacks) == (sorted(f"work/{name}" for name in ("job.py", *files)), [])


def test_dynamic_import_keeps_all_modules_but_no_data(project, record_failure, tmp_path):
    write_files(project, PACKAGE | {"job.py": "import_module(name)"})
    pack_kit(record_failure(files=["shop"]), tmp_path / "kit.zip")
    assert list_private_members(tmp_path / "kit.zip") == ["work/shop/pricing.py"]


def test_kit_command_lists_members_and_honors_include(project, record_failure, windthrow, tmp_path):
    write_files(project, PACKAGE)
    record = record_failure(script=None, module="shop.train")
    result = windthrow("kit", record.directory, "-o", "kit.zip", "--include", "*.csv", cwd=tmp_path)
    packed_text, _, omitted_text = result.stdout_text.partition("left out:")
    files = {name for name in read_members(tmp_path / "kit.zip") if name.startswith("work/") and name[-1] != "/"}
    assert {token for token in packed_text.split() if token.startswith("work/")} == files
    assert list_private_members(tmp_path / "kit.zip") == ["work/shop/rows.csv"]
    assert "shop/pricing.py" in omitted_text and "shop/customers.json" in omitted_text


@pytest.mark.parametrize("pattern", ["rows.cvs", "", "."])
def test_unmatched_include_pattern_is_rejected(pattern, record_failure, tmp_path):
    with pytest.raises(InputError, match="--include"):
        pack_kit(record_failure(), tmp_path / "kit.zip", [pattern])


@given(st.lists(st.sets(st.integers(0, 5)), min_size=6, max_size=6))
def test_used_modules_equal_import_closure(imports):
    from windthrow.tools.kit.usage import ReachableFiles

    forms = ("import pkg.m{}", "from . import m{}", "from pkg.m{} import x")
    sources = ["\n".join(forms[target % 3].format(target) for target in targets) for targets in imports]
    usage = ReachableFiles({f"work/pkg/m{index}.py": source.encode() for index, source in enumerate(sources)})
    usage.add_roots(["work/pkg/m0.py"], [])
    expected = {0}
    for _ in imports:
        expected |= {target for index in expected for target in imports[index]}
    assert usage.used_paths == {f"work/pkg/m{index}.py" for index in expected}
