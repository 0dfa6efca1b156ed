"""A scenario file as a pytest collector, and each of its cells as a test."""

import os
import uuid
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from windthrow import checker
from windthrow.checker.analysis.spread import MAX_TWINS
from windthrow.common import cache
from windthrow.common.errors import HarnessError, InputError
from windthrow.runner.cancellation import Cancellation
from windthrow.runner.executor import Executor, Task
from windthrow.runner.setup import Setup, get_unsupported_reason, prepare_cell
from windthrow.runner.single_run import Listeners, run_cell
from windthrow.scenario.cells import Cell, load_cells
from windthrow.tools.matrix import plan, results_file
from windthrow.tools.matrix.comparison import BaselineComparison, Change
from windthrow.tools.matrix.plan import Settings
from windthrow.tools.matrix.results_file import CellResult, PlannedCell, ResultsFile, RunSummary

_BUILD_TIMEOUT = 1800
_SETTINGS = pytest.StashKey[Settings]()
_RESULTS_FILE = pytest.StashKey[ResultsFile | str]()


def _get_settings(config: pytest.Config) -> Settings:
    if _SETTINGS not in config.stash:
        options = config.option
        config.stash[_SETTINGS] = Settings(
            config.invocation_params.dir / options.windthrow_results,
            *(options.windthrow_backend, options.windthrow_baseline, options.windthrow_axes, options.windthrow_stack),
            tuple(options.windthrow_with),
            options.windthrow_exact,
            options.windthrow_lock,
        )
    return config.stash[_SETTINGS]


def filter_by_plan(config: pytest.Config, items: list[pytest.Item]) -> list[pytest.Item]:
    by_cell = {item.cell.id: item for item in items if isinstance(item, CellItem)}
    file = results_file.get_path(_get_settings(config).results, config.option.windthrow_sheet)
    return [by_cell[cell.id] for cell in results_file.read_results(file).plan.shard_cells if cell.id in by_cell]


def _open_results_file(session: pytest.Session) -> ResultsFile:
    """Read the results file. Under plain pytest, the first worker creates it while the others wait."""
    config, settings = session.config, _get_settings(session.config)
    name = config.option.windthrow_sheet or getattr(config, "workerinput", {}).get("testrunuid") or uuid.uuid4().hex
    file = results_file.get_path(settings.results, name)
    with cache.lock_entry("locks", "matrix"):
        if not file.exists():
            batch = [item.cell for item in session.items if isinstance(item, CellItem)]
            paths = [config.invocation_params.dir / argument.partition("::")[0] for argument in config.args]
            plan.start_shard(plan.build_plan(name, batch, paths, settings), batch, settings, print, refresh=False)
    return results_file.read_results(file)


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenario_cells = load_cells(self.path, _get_settings(self.config).overrides)
        except InputError as error:
            raise self.CollectError(str(error)) from None
        for cell in scenario_cells:
            yield CellItem.from_parent(self, name=cell.name, cell=cell)


class CellItem(pytest.Item):
    def __init__(self, *, cell: Cell, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cell = cell
        self.windthrow_info: dict[str, Any] = {}
        self.add_marker("windthrow")
        self.extra_keyword_matches.update(cell.spec.tags)

    def setup(self) -> None:
        stash, options = self.config.stash, self.config.option
        if _RESULTS_FILE not in stash:
            try:
                stash[_RESULTS_FILE] = _open_results_file(self.session)
            except (InputError, HarnessError) as error:
                stash[_RESULTS_FILE] = str(error)
        file_or_error = stash[_RESULTS_FILE]
        if isinstance(file_or_error, str):
            pytest.fail(file_or_error, pytrace=False)
        if reason := get_unsupported_reason(file_or_error.plan.backend, self.cell):
            pytest.skip(reason)
        self._results_file = file_or_error
        # Allow `limits.total` for each of the data, the job and `verify`, in every run and its twin, and once for each
        # further twin, which a rerun may need again.
        timeout = _BUILD_TIMEOUT + (1 + options.windthrow_reruns) * (6 + MAX_TWINS) * self.cell.spec.limits.total
        self.windthrow_info = {
            "results_file": str(results_file.get_path(_get_settings(self.config).results, file_or_error.plan.id)),
            "cell": self.cell.id,
            "worker": os.getpid(),
            "seconds": options.windthrow_give_up or timeout,
        }

    def runtest(self) -> None:
        planned_cell = next(cell for cell in self._results_file.plan.cells if cell.id == self.cell.id)
        outcomes: list[checker.Result] = []
        result = self._results_file.results.get(planned_cell.id) or self._run_cell(planned_cell, outcomes)
        self.windthrow_info |= {
            "result": result.model_dump(mode="json"),
            "runs": [outcome.model_dump(mode="json") for outcome in outcomes],
        }
        comparison = BaselineComparison(planned_cell, result)
        records = [("record", str(outcome.dir)) for outcome in outcomes]
        self.user_properties += [("verdict", comparison.label), ("change", str(comparison.change)), *records]
        if comparison.exit_status:
            pytest.fail("\n".join([str(comparison), *(f"  {name:<9}{text}" for name, text in records)]), pytrace=False)
        if comparison.change is Change.UNRESOLVABLE:
            pytest.skip(f"unresolvable: {result.detail}")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.cell.id

    def _run_cell(self, planned_cell: PlannedCell, outcomes: list[checker.Result]) -> CellResult:
        """Run the cell, and rerun it after a change to detect flakiness. A passing rerun does not cancel the change."""
        cell, matrix, settings = self.cell, self._results_file.plan, _get_settings(self.config)
        result, cancellation, max_reruns = CellResult(cell=cell.id), Cancellation(), self.config.option.windthrow_reruns

        def add_run(run: checker.Result) -> None:
            outcomes.append(run)
            result.runs.append(RunSummary.from_judgement(run.dir.name, run, run.seconds or 0, cell.spec.expect))

        def needs_rerun() -> bool:
            return len(result.runs) <= max_reruns and bool(BaselineComparison(planned_cell, result).disagreeing_runs)

        def generate_tasks(setup: Setup) -> Iterator[Task[checker.Result]]:
            while not result.runs or needs_rerun():
                yield Task(partial(run_cell, setup, settings.results, Listeners(), cancellation), add_run)

        try:
            setup = prepare_cell(cell, matrix.backend, lambda text: None, exact=settings.exact)
            result.packages = {"python": setup.lock.python, **setup.lock.versions}
            Executor(1, cancellation).run(generate_tasks(replace(setup, batch_id=matrix.id)))
        except (InputError, HarnessError, OSError) as error:
            result.mishap, result.detail = "error", str(error)
        return result
