"""Pauses the garbage collector while a large package is imported, which saves a sixth of that time.

The job's objects end as they would otherwise: such an import collects both young generations several times, and leaves
the survivors in the oldest.
"""

from __future__ import annotations

import gc

from . import engines, libraries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Callable

_PACKAGES = {*engines.PACKAGES, *libraries.NAMES, "numpy", "pandas", "pyarrow", "scipy", "sklearn"}


def should_pause(module_name: str) -> bool:
    """Return False in a nested import, and if the job has disabled the collector."""
    return gc.isenabled() and module_name.count(".") < 2 and module_name.partition(".")[0] in _PACKAGES


def execute_module(execute: Callable[[ModuleType], None], module: ModuleType) -> None:
    if not (hasattr(module, "__path__") and should_pause(module.__name__)):
        return execute(module)
    gc.collect(1)
    gc.disable()
    try:
        execute(module)
    finally:
        # This moves every object to the oldest generation without traversing it.
        gc.freeze()
        gc.unfreeze()
        gc.enable()
