"""The support for each boosting library, in one module each. None imports its library at module level.

The probe runs these modules on the nodes, so they are limited to Python 3.8, the standard library and relative imports.
"""

from __future__ import annotations

from importlib import import_module

# Every Python process on a node imports this file, and `typing` is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .base import Library

NAMES = ("xgboost", "lightgbm")
"""Each is the name of a module here, and of the package that it instruments."""


def get_library(name: str) -> Library:
    library: Library = import_module(f"{__name__}.{name}").LIBRARY
    return library
