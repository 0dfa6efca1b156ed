"""The code that an audit prints, pasted into a script, works on each library release that it is offered for."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from packaging.version import Version

from windthrow import stacks
from windthrow.stacks.spec import StackSpec
from windthrow.tools.audit import remedies
from windthrow.tools.audit.remedies import assemble_code

JOB_DIRECTORY = Path(__file__).with_name("job")
ALL_LIBRARIES = ("xgboost", "lightgbm")
REMEDY_KEYS = {"watchdog": "watchdog_{}", "save": "save_{}", "resume": "resume_{}_dask"}


def create_stack(python, *packages):
    return StackSpec(python=python, packages=(*packages, "pandas"))


RELEASES = {
    "latest": ("dask-latest", ALL_LIBRARIES),
    "python-3.8": (create_stack("3.8", "xgboost==1.7.1", "lightgbm==3.3.0", "scikit-learn"), ALL_LIBRARIES),
    "ray-2021": ("ray-2021", ["xgboost"]),
    "dask-2021": ("dask-2021", ["lightgbm"]),
    "ray-2.9": ("ray-2.9", ALL_LIBRARIES),
    "2024": (create_stack("3.11", "xgboost-cpu==2.1.4", "lightgbm==4.5.0", "scikit-learn<1.6"), ALL_LIBRARIES),
    "2025": (create_stack("3.14", "xgboost-cpu==3.0.5", "lightgbm==4.6.0", "scikit-learn<1.8"), ALL_LIBRARIES),
}
DEFAULT_RELEASES = ("latest", "python-3.8")
CASES = [
    pytest.param(name, library, id=f"{name}-{library}", marks=[] if name in DEFAULT_RELEASES else [pytest.mark.slow])
    for name, (_, libraries) in RELEASES.items()
    for library in libraries
]


def install_stack(stack):
    lock = stacks.resolve_stack(stack, Path(), [], os.uname().machine, print)
    return stacks.build_environment(lock, print) / "bin/python", lock.versions


@pytest.mark.parametrize(("release", "library"), CASES)
def test_each_offered_remedy_passes_its_checks(release, library, tmp_path):
    python, versions = install_stack(RELEASES[release][0])
    version = Version(versions.get(library) or versions[f"{library}-cpu"])
    entries = {group: remedies.load_catalogue().remedies[key.format(library)] for group, key in REMEDY_KEYS.items()}
    offered_entries = {group: entry for group, entry in entries.items() if version >= Version(entry.requires[library])}
    assert offered_entries
    failures = {}
    for group, entry in offered_entries.items():
        parts = [
            assemble_code(entry.modules),
            (JOB_DIRECTORY / f"with_{library}.py").read_text(),
            (JOB_DIRECTORY / "checks.py").read_text(),
        ]
        (tmp_path / "job.py").write_text("\n\n".join(parts))
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([python, "job.py", f"check_{group}"], cwd=tmp_path, env=environment, check=True)
        statuses = json.loads((tmp_path / "results.json").read_text())
        assert len(statuses) >= 3
        failures |= {name: (tmp_path / f"{name}.log").read_text()[-1500:] for name in statuses if statuses[name]}
    assert not failures, "\n".join(f"{name}:\n{log}" for name, log in failures.items())


@pytest.mark.slow
def test_xgboost_ray_pins_give_working_estimators(tmp_path):
    pins = remedies.load_catalogue().remedies["older_xgboost"].advice.split("`")[1::2]
    python, _ = install_stack(create_stack("3.11", *pins))
    code = """if True:
        import numpy, sklearn.model_selection, xgboost
        features, labels = numpy.arange(100.0)[:, None], numpy.arange(100) % 2
        xgboost.XGBClassifier().fit(features, labels).save_model("model.json")
        sklearn.model_selection.cross_val_score(
            xgboost.XGBClassifier(), features, labels, scoring="roc_auc", error_score="raise"
        )"""
    subprocess.run([python, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "model.json").stat().st_size
