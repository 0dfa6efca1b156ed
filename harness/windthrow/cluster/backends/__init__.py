"""Backends provide nodes. No code above this package depends on which one is in use."""

import importlib
import os
import sys
from typing import cast

from windthrow.common.errors import HarnessError, InputError
lazy from windthrow.cluster.backends.base import Backend
lazy from windthrow.common.values import format_unknown

NAMES = ("local", "docker", "kind", "kubernetes")
CONTEXT_VARIABLE = "WINDTHROW_CONTEXT"
"""Set by `--context`."""


def get_backend(name: str) -> Backend:
    if name not in NAMES:
        raise InputError(format_unknown("backend", name, NAMES))
    return cast("Backend", importlib.import_module(f"{__name__}.{name}"))


def select_backend(name: str | None) -> str:
    """Return `name`, or else the first usable of `local` and `docker`. Raise if prerequisites are missing."""
    if os.environ.get(CONTEXT_VARIABLE) and not name:
        raise InputError("`--context` requires `--backend kubernetes`")
    missing = {}
    for candidate in [name] if name else ["local", "docker"]:
        missing[candidate] = [check for check in get_backend(candidate).check_prerequisites() if not check.is_met]
        if not missing[candidate]:
            return candidate
    # On Linux, list `local`'s missing packages first: they are smaller than Docker. Elsewhere, only Docker works.
    names = list(missing) if sys.platform == "linux" else list(missing)[-1:]
    lines = [f"the {name} backend needs {check.name}: {check.detail}" for name in names for check in missing[name]]
    raise HarnessError("\n".join(lines))
