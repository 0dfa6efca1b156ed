"""Runs in pytest's controlling process: appends each cell's result to the results file, and kills stuck workers."""

import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from windthrow.common.values import format_duration
from windthrow.tools.matrix import merge, results_file
from windthrow.tools.matrix.comparison import Change
from windthrow.tools.matrix.results_file import CellResult


class _RunningCell:
    """Kills the cell's xdist worker at the timeout. The nodes exit with it, and xdist starts another worker."""

    def __init__(self, report: pytest.TestReport) -> None:
        self.cell = report.windthrow_info["cell"]
        self.loss_reason = "its pytest worker died"
        timeout = report.windthrow_info["seconds"]
        self.timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), self._kill_worker, [timeout])
        self.timer.daemon = True
        if hasattr(report, "node") and report.node.gateway.spec.popen:
            with suppress(psutil.NoSuchProcess):
                self._worker = psutil.Process(report.windthrow_info["worker"])
                self.timer.start()

    def _kill_worker(self, timeout: float) -> None:
        self.loss_reason = f"it had not ended after {format_duration(timeout)}, so its pytest worker was killed"
        with suppress(psutil.NoSuchProcess):
            self._worker.kill()


class ResultsWriter:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._running_cells: dict[str, _RunningCell] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        info = getattr(report, "windthrow_info", {})
        if info and report.when == "setup":
            self._running_cells[report.nodeid] = _RunningCell(report)
        elif running_cell := self._running_cells.pop(report.nodeid, None):
            running_cell.timer.cancel()
            if "result" in info:
                result = CellResult.model_validate(info["result"])
            elif info:
                result = CellResult(cell=running_cell.cell, mishap="error", detail=report.longreprtext[-2000:])
            else:
                result = CellResult(cell=running_cell.cell, mishap="lost", detail=running_cell.loss_reason)
            results_file.append_result(self._file, result)
            report.__dict__["windthrow_result"] = result

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Fail the session if a baseline's cell is no longer in the scenarios: no test exists to fail for it."""
        for running_cell in self._running_cells.values():
            running_cell.timer.cancel()
        if not session.exitstatus and merge.get_exit_status(merge.compare_shard(results_file.read_results(self._file))):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        comparisons = merge.compare_shard(results_file.read_results(self._file))
        terminalreporter.section("windthrow")
        for comparison in comparisons:
            if comparison.change is Change.MISSING:
                terminalreporter.line(str(comparison), red=True)
        terminalreporter.line(merge.format_tally(comparisons), red=bool(merge.get_exit_status(comparisons)))
