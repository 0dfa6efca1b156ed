"""Finds results files and records, and merges the shards of each matrix."""

import datetime
import itertools
import os
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from windthrow.checker import judge_record
from windthrow.common.errors import InputError
from windthrow.common.values import format_count
from windthrow.record.reader import READ_ERRORS, Record
from windthrow.runner.tally import EXIT_NO_ANSWER, combine_statuses
from windthrow.tools.matrix import results_file
from windthrow.tools.matrix.comparison import BaselineComparison, Change
from windthrow.tools.matrix.results_file import CellResult, MatrixPlan, ResultsFile, RunSummary

_MAX_SHARD_DELAY = datetime.timedelta(hours=12)


@dataclass(frozen=True)
class Matrix:
    """One matrix on one backend."""

    results_files: list[ResultsFile]
    """The oldest first."""

    @property
    def plan(self) -> MatrixPlan:
        return self.results_files[-1].plan

    @cached_property
    def comparisons(self) -> list[BaselineComparison]:
        """One for each cell in any shard's plan. A newer results file wins, even where its cell did not finish."""
        cells = {cell.id: (cell, file.plan) for file in self.results_files for cell in file.plan.cells}
        results = {}
        for file in self.results_files:
            for cell in file.plan.shard_cells:
                cells[cell.id] = (cell, file.plan)
                lost_result = CellResult(cell=cell.id, mishap="lost", detail="the matrix ended before this cell did")
                results[cell.id] = file.results.get(cell.id, lost_result)
        comparisons = []
        for name, (cell, plan) in sorted(cells.items()):
            detail = f"no shard ran it; it belongs to shard {cell.shard}/{plan.shard.total}"
            result = results.get(name) or CellResult(cell=name, mishap="lost", detail=detail)
            comparisons.append(BaselineComparison(cell, result))
        return comparisons


def get_exit_status(comparisons: Sequence[BaselineComparison]) -> int:
    """Return the exit status. An unresolvable cell is no failure, but if all cells are, there is no answer."""
    is_unresolvable = bool(comparisons) and all(item.change is Change.UNRESOLVABLE for item in comparisons)
    return EXIT_NO_ANSWER if is_unresolvable else combine_statuses(item.exit_status for item in comparisons)


def format_tally(comparisons: Sequence[BaselineComparison], stale_flags: Sequence[bool] = ()) -> str:
    """Format the number of `comparisons` of each kind. `stale_flags` is parallel to them."""
    names = [
        (len(Change), "stale") if is_stale and not item.exit_status else (list(Change).index(item.change), item.name)
        for item, is_stale in itertools.zip_longest(comparisons, stale_flags)
    ]
    counts = Counter(name for _, name in sorted(names))
    parts = "; ".join(f"{count} {name}" for name, count in counts.items())
    return format_count(len(comparisons), "cell") + (f": {parts}" if parts else "")


def compare_shard(file: ResultsFile) -> list[BaselineComparison]:
    """Return the comparisons for the cells of `file`. Cells that are only in the baseline belong to shard 1."""
    return [comparison for comparison in Matrix([file]).comparisons if comparison.cell.shard == file.plan.shard.number]


def group_shards(results_files: Iterable[ResultsFile]) -> list[Matrix]:
    """Group `results_files` into matrices, oldest first.

    Shards with the same label belong together. Without a label, a new matrix begins when a shard number repeats, or a
    shard starts `_MAX_SHARD_DELAY` after the first.
    """
    matrices: list[Matrix] = []
    latest_matrices: dict[Hashable, Matrix] = {}
    for file in sorted(results_files, key=lambda file: (file.plan.started, file.plan.id)):
        plan = file.plan
        key = (plan.backend, plan.label or (plan.shard.total, frozenset((cell.id, cell.stack) for cell in plan.cells)))
        if key not in latest_matrices or not (plan.label or _is_missing_shard(latest_matrices[key], plan)):
            latest_matrices[key] = Matrix([])
            matrices.append(latest_matrices[key])
        latest_matrices[key].results_files.append(file)
    return sorted(matrices, key=lambda matrix: matrix.plan.started)


def _is_missing_shard(matrix: Matrix, plan: MatrixPlan) -> bool:
    is_in_time = plan.started - matrix.results_files[0].plan.started < _MAX_SHARD_DELAY
    return is_in_time and all(file.plan.shard != plan.shard for file in matrix.results_files)


@dataclass(frozen=True)
class StoredResults:
    """The matrices and records found in some results directories."""

    matrices: list[Matrix]
    records: dict[str, Path]
    """Each record's directory, by name."""

    def rejudge_runs(self, comparison: BaselineComparison) -> BaselineComparison:
        """Judge the runs from their records. One whose record is missing or damaged keeps its stored verdict."""
        runs = [self._rejudge_run(run) for run in comparison.result.runs]
        return BaselineComparison(comparison.cell, comparison.result.model_copy(update={"runs": runs}))

    def _rejudge_run(self, run: RunSummary) -> RunSummary:
        if run.record in self.records:
            with suppress(*READ_ERRORS):
                record = Record(self.records[run.record])
                return RunSummary.from_judgement(run.record, judge_record(record), run.seconds, record.spec.expect)
        return run


def load_results(directories: Sequence[Path]) -> StoredResults:
    """Find the results files and records at any depth in `directories`. Duplicates count once."""
    by_id: dict[str, ResultsFile] = {}
    records = {}
    for directory in directories:
        if not directory.is_dir():
            raise InputError(f"{directory}: there is no such directory")
        for parent, children, files in os.walk(directory):
            if "run.json" in files and "events.jsonl" in files:
                records[Path(parent).resolve().name] = Path(parent)
                children.clear()
            for name in (name for name in files if name.endswith(results_file.SUFFIX)):
                file = results_file.read_results(Path(parent, name))
                by_id[file.plan.id] = max(file, by_id.get(file.plan.id, file), key=lambda copy: len(copy.results))
    return StoredResults(group_shards(by_id.values()), records)
