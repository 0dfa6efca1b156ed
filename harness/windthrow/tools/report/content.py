"""Decides what a report shows: each cell's current result, and its history.

Secrets are removed here, so that no output format can show one.
"""

import datetime
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from windthrow.checker.analysis.secrets import create_record_scrubber
from windthrow.common.errors import InputError
from windthrow.common.redaction.scrubber import Scrubber
from windthrow.common.values import format_count
from windthrow.tools.matrix import baseline, merge
from windthrow.tools.matrix.comparison import BaselineComparison, Change
from windthrow.tools.matrix.merge import Matrix, StoredResults
from windthrow.tools.matrix.results_file import CellResult
from windthrow.tools.matrix.state import State
from windthrow.tools.report import standalone_runs
from windthrow.tools.report.transitions import Transition, find_night_start, find_transition

MAX_HISTORY = 14
_STALE_AFTER = datetime.timedelta(hours=36)
"""A nightly result is newer than this, however late its matrix started."""
_ApplyBaseline = Callable[[BaselineComparison, Matrix], BaselineComparison]


@dataclass(frozen=True)
class CellReport:
    """A cell's result on one backend at one time."""

    timestamp: datetime.datetime
    backend: str
    comparison: BaselineComparison
    past_rows: list[CellReport] = field(default_factory=list)
    """The oldest first."""
    night_start: datetime.datetime | None = None
    """When the report's last night began. By default, with this result."""

    @cached_property
    def transition(self) -> Transition:
        history = [(row.timestamp, row.comparison) for row in self.history]
        return find_transition(history, self.night_start or self.timestamp)

    @property
    def previous_state(self) -> State | None:
        """The state before the transition, or else the baseline's."""
        run, entry = self.transition.previous_run, self.comparison.cell.accepted
        return run.state if run else entry.states[0] if entry else None

    @property
    def change_name(self) -> str:
        """The difference from the baseline or, for a result that is as expected, from the previous outcome."""
        is_expected = self.comparison.valid_runs and not self.comparison.exit_status
        return self.transition.change if is_expected and self.transition.change else self.comparison.name

    def get_details(self) -> list[tuple[str, str]]:
        """Return the comparison's details, with the packages of the transition instead of the baseline's."""
        transition, details = self.transition, dict(self.comparison.get_details())
        details["packages"] = "" if transition.packages is None else ", ".join(transition.packages) or "none changed"
        since = f"{transition.timestamp:%Y-%m-%d %H:%M} UTC"
        if self.past_rows and not transition.previous_run and transition.timestamp < self.timestamp:
            since += ", with no earlier answer in these results"
        history = {"since": since, "before": str(transition.previous_run or ""), "baseline": details.pop("was", "")}
        return [(name, text) for name, text in (history | details).items() if text]

    @property
    def stale_label(self) -> str:
        """Such as `13 days old`, or empty if the result is recent."""
        age = datetime.datetime.now(datetime.UTC) - self.timestamp
        return f"{round(age / datetime.timedelta(days=1))} days old" if age > _STALE_AFTER else ""

    @property
    def history(self) -> list[CellReport]:
        return [*self.past_rows, replace(self, past_rows=[])]


@dataclass(frozen=True)
class ReportContent:
    rows: list[CellReport]
    standalone_rows: list[CellReport]
    """Runs that are part of no matrix. If there is no matrix at all, they are in `rows` instead."""
    records: Mapping[str, Path]
    scrubbers: Mapping[str, Scrubber]
    """For each record, the scrubber to apply to whatever is read from it later."""
    label: str = ""
    warnings: Sequence[str] = ()
    has_matrix: bool = True

    @cached_property
    def comparisons(self) -> list[BaselineComparison]:
        return [row.comparison for row in self.rows]

    @cached_property
    def exit_status(self) -> int:
        return merge.get_exit_status(self.comparisons)

    @cached_property
    def has_baseline(self) -> bool:
        return any(item.cell.has_baseline or item.cell.accepted for item in self.comparisons)

    @cached_property
    def changes(self) -> list[CellReport]:
        """The cells that differ from the baseline or changed last night, the most urgent first."""
        ignored_changes = (Change.UNCHANGED, Change.UNRESOLVABLE, *([] if self.has_baseline else [Change.NEW]))
        rows = [
            row
            for row in self.rows
            if row.comparison.exit_status or row.comparison.change not in ignored_changes or row.transition.change
        ]
        return sorted(rows, key=lambda row: (not row.comparison.exit_status, list(Change).index(row.comparison.change)))

    @cached_property
    def change_sections(self) -> list[tuple[str, str, list[CellReport]]]:
        """The ID, heading and changes of each section: last night's, then the earlier ones, newest first."""
        recent_rows = [row for row in self.changes if row.transition.is_recent]
        earlier_rows = [row for row in self.changes if not row.transition.is_recent]
        earlier_rows.sort(key=lambda row: row.transition.timestamp, reverse=True)
        heading = "Last night" if self.has_matrix and self.stale_count < len(self.rows) else "Latest results"
        sections = [("recent", heading, recent_rows), *([("earlier", "Earlier", earlier_rows)] if earlier_rows else [])]
        return sections if self.changes else []

    @cached_property
    def headline(self) -> str:
        failure_count, total = sum(bool(item.exit_status) for item in self.comparisons), len(self.rows)
        if failure_count:
            return f"{failure_count} of {format_count(total, 'cell')} need{'s' if failure_count == 1 else ''} attention"
        if self.exit_status:
            return "No cell could be resolved"
        summary = "No verdict has changed" if self.has_baseline else "Every cell is as expected"
        if self.has_baseline and any(row.transition.change for row in self.changes):
            summary = "No verdict differs from the baseline"
        subject = "the results" if self.stale_count == total else f"{self.stale_count} of {total} results"
        return f"{summary}, but {subject} are stale" if self.stale_count else summary

    @property
    def headline_verdict(self) -> str:
        """The verdict that gives the headline its symbol and colour."""
        return "failed" if self.exit_status else "lost" if self.stale_count else "passed"

    @cached_property
    def stale_count(self) -> int:
        return sum(bool(row.stale_label) for row in self.rows)

    @cached_property
    def tally(self) -> str:
        """The counts by change. A stale result that matches the baseline does not count as unchanged."""
        return merge.format_tally(self.comparisons, [bool(row.stale_label) for row in self.rows])

    @cached_property
    def timestamp(self) -> datetime.datetime:
        return max(row.timestamp for row in self.rows)

    @cached_property
    def backends(self) -> list[str]:
        return list(dict.fromkeys(row.backend for row in self.rows))


def build_content(
    results: StoredResults, override: Path | None = None, label: str = "", backends: Sequence[str] = ()
) -> ReportContent:
    """Build the report. `label` and `backends` name required matrices; the cells of a missing one are lost."""
    history, files = [], []
    for matrix in results.matrices:
        history += [CellReport(matrix.plan.started, matrix.plan.backend, item) for item in matrix.comparisons]
        files += matrix.results_files
    matrix_records = {run.record for file in files for result in file.results.values() for run in result.runs}
    warnings: list[str] = []
    paths = [directory for name, directory in results.records.items() if name not in matrix_records]
    runs = [CellReport(*run) for run in standalone_runs.read_runs(paths, warnings.append)]
    runs.sort(key=lambda row: row.timestamp)
    latest_runs = list({_get_key(item): item for item in runs}.values())
    if not results.matrices:
        if not runs:
            raise InputError("there are no results in the directories")
        if label or backends or override:
            raise InputError("there is no matrix in these results")
        rows = _attach_history(latest_runs, runs, results)
        return replace(_scrub_content(rows, [], results.records, "", warnings), has_matrix=False)
    latest_rows = _select_latest(results.matrices, label, backends, _bind_baseline(override))
    visible_rows = [row for row in latest_rows if row.comparison.cell.accepted or not row.comparison.cell.gone]
    rows = [_rejudge_row(row, results) for row in _attach_history(visible_rows, history, results)]
    standalone_rows = _attach_history(latest_runs, runs, results)
    return _scrub_content(rows, standalone_rows, results.records, label or results.matrices[-1].plan.label, warnings)


def _scrub_content(
    rows: list[CellReport], extra_rows: list[CellReport], records: Mapping[str, Path], label: str, warnings: list[str]
) -> ReportContent:
    directories, scrubbers = {}, {}

    def scrub_row(row: CellReport) -> CellReport:
        comparisons = [item.comparison for item in row.history]
        names = {run.record for item in comparisons for run in item.result.runs if run.record in records}
        scrubber = create_record_scrubber(records[name] for name in names)
        for name in names:
            scrubbed_name = scrubber.scrub_value(name)
            directories[scrubbed_name], scrubbers[scrubbed_name] = records[name], scrubber
        # Cache these before scrubbing: two causes that differ only in a secret look the same afterwards.
        for item in comparisons:
            _ = item.change, item.run
        _ = row.transition
        return scrubber.scrub_value(row)

    rows, extra_rows = list(map(scrub_row, rows)), list(map(scrub_row, extra_rows))
    return ReportContent(rows, extra_rows, directories, scrubbers, *Scrubber().scrub_value((label, warnings)))


def _rejudge_row(row: CellReport, results: StoredResults) -> CellReport:
    *past_rows, last_row = (replace(entry, comparison=results.rejudge_runs(entry.comparison)) for entry in row.history)
    return replace(last_row, past_rows=past_rows)


def _get_key(row: CellReport) -> tuple[str, str]:
    return row.comparison.cell.id, row.backend


def _attach_history(
    latest_rows: Sequence[CellReport], history: Iterable[CellReport], results: StoredResults
) -> list[CellReport]:
    """Add `MAX_HISTORY` results to each row, or all if it differs from the baseline, which may predate them."""
    by_cell, rows = defaultdict(list), []
    for item in history:
        by_cell[_get_key(item)].append(item)
    end = max((row.timestamp for row in latest_rows), default=datetime.datetime.now(datetime.UTC))
    get_night_start = cache(lambda backend: find_night_start(results.matrices, backend, end))
    for row in sorted(latest_rows, key=_get_key):
        past_rows = [item for item in by_cell[_get_key(row)] if item.timestamp < row.timestamp]
        is_new = row.comparison.cell.has_baseline and not row.comparison.cell.accepted
        past_rows = past_rows if row.comparison.exit_status or is_new else past_rows[1 - MAX_HISTORY :]
        rows.append(replace(row, past_rows=past_rows, night_start=get_night_start(row.backend)))
    return rows


def _select_latest(
    matrices: Sequence[Matrix], label: str, backends: Sequence[str], apply_baseline: _ApplyBaseline
) -> Iterator[CellReport]:
    """Yield each backend's newest results. If its newest matrix is partial, earlier ones supply the other cells."""
    candidates = [matrix for matrix in matrices if matrix.plan.label == label or not label]
    for backend in dict.fromkeys([*backends, *(matrix.plan.backend for matrix in candidates or matrices[-1:])]):
        backend_matrices = [matrix for matrix in candidates if matrix.plan.backend == backend]
        seen_ids = set()
        for matrix in reversed(backend_matrices):
            for item in matrix.comparisons:
                if item.cell.id not in seen_ids:
                    seen_ids.add(item.cell.id)
                    yield CellReport(matrix.plan.started, backend, apply_baseline(item, matrix))
            if matrix.plan.whole:
                break
        if not backend_matrices:
            template = next((matrix for matrix in reversed(matrices) if matrix.plan.backend == backend), matrices[-1])
            detail = f"no shard of {label or 'any matrix'} on the {backend} backend is in these results"
            timestamp = datetime.datetime.now(datetime.UTC)
            for item in template.comparisons:
                lost_result = CellResult(cell=item.cell.id, mishap="lost", detail=detail)
                comparison = BaselineComparison(item.cell.model_copy(update={"command": ""}), lost_result)
                yield CellReport(timestamp, backend, apply_baseline(comparison, template))


def _bind_baseline(override: Path | None) -> _ApplyBaseline:
    """Return a function that compares with the current baseline, so that the report reflects a later `accept`.

    A result whose baseline file is not on this machine keeps its stored entry.
    """
    if override and not override.exists():
        raise InputError(f"{override}: there is no such file")
    read_cached = cache(baseline.read_baseline)

    def apply_baseline(item: BaselineComparison, matrix: Matrix) -> BaselineComparison:
        # For results from another machine, resolve the path against the working directory, as `accept` does.
        file = override or Path(matrix.plan.folder if Path(matrix.plan.folder).is_dir() else ".", item.cell.baseline)
        if not (override or file.is_file()):
            return item
        update = {"accepted": read_cached(file).get(item.cell.id), "has_baseline": True}
        return BaselineComparison(item.cell.model_copy(update=update), item.result)

    return apply_baseline
