"""Runs a planned matrix under pytest-xdist."""

import os
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import pytest

from windthrow.tools.matrix.plan import Settings
from windthrow.tools.matrix.results_file import CellResult, MatrixPlan

Listener = Callable[[CellResult, list[dict[str, Any]]], None]
"""Receives a cell's result, and each of its runs as `--json` prints it."""


class _Relay:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.is_interrupted = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "windthrow_result"):
            self._listener(report.windthrow_result, getattr(report, "windthrow_info", {}).get("runs", []))

    def pytest_keyboard_interrupt(self) -> None:
        self.is_interrupted = True


def launch_matrix(
    plan: MatrixPlan,
    files: Sequence[Path],
    settings: Settings,
    *,
    jobs: int,
    max_reruns: int,
    timeout: float | None,
    log_path: Path,
    listener: Listener,
) -> None:
    """Run `plan` without the user's pytest settings, plugins and conftest files. Output goes to `log_path`."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os.environ.pop("PYTEST_ADDOPTS", None)
    values = {"results": settings.results, "axes": settings.axes, "stack": settings.stack, "give-up": timeout}
    options = [*values.items(), ("sheet", plan.id), ("reruns", max_reruns), ("lock", settings.lock)]
    options += [("with", spec) for spec in settings.with_packages]
    cell_count = len(plan.shard_cells)
    arguments = [
        *("-p", "xdist.plugin", "-p", "windthrow.tools.matrix.plugin", "-p", "no:cacheprovider"),
        *("-c", os.devnull, f"--rootdir={os.path.commonpath([file.parent for file in files])}", "--noconftest"),
        *("--capture=no", "--assert=plain", "--continue-on-collection-errors", "--verbose"),
        *(f"--numprocesses={min(jobs, cell_count)}", "--maxschedchunk=1", f"--max-worker-restart={cell_count}"),
        *(f"--windthrow-{name}={value}" for name, value in options if value is not None),
        *(["--windthrow-exact"] if settings.exact else []),
        *map(str, files),
    ]
    relay = _Relay(listener)
    with log_path.open("w", encoding="utf-8") as stream, redirect_stdout(stream):
        pytest.main(arguments, [relay])
    if relay.is_interrupted:
        raise KeyboardInterrupt
