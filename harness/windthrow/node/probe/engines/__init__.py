"""The probe's hooks for each engine, in NAME.py. A file NAME_*.py is a part of those, or a script for that engine.

The scripts must run under `python -I`, or NAME.py would shadow the engine's own package.
Every Python process on a node imports this file, so an engine's hooks are imported only by `load_hooks`.
"""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .base import EngineHooks

_PACKAGES_BY_ENGINE = {
    "ray": ("ray", "xgboost_ray", "lightgbm_ray"),
    "dask": ("dask", "distributed", "tornado"),
    "spark": ("pyspark", "py4j"),
}
PACKAGES = {package for packages in _PACKAGES_BY_ENGINE.values() for package in packages}
"""The engines' top-level packages. The probe does not attribute their sleeps or their copies of a model to the job."""


def load_hooks() -> dict[str, EngineHooks]:
    """Return the hooks of every engine, by name: a job may use another engine than its cluster's."""
    return {name: import_module(f"{__name__}.{name}").HOOKS for name in _PACKAGES_BY_ENGINE}
