"""Renders the HTML: the grid, and a page for each of its runs. Each file is self-contained."""

import datetime
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from ruamel.yaml.error import YAMLError

from windthrow.common import cache
from windthrow.common.errors import InputError
from windthrow.common.redaction.scrubber import Scrubber
from windthrow.record.reader import READ_ERRORS
from windthrow.tools.matrix.comparison import diff_versions
from windthrow.tools.report import grid, run_page, standalone_runs, timeline
from windthrow.tools.report.content import MAX_HISTORY, CellReport, ReportContent
from windthrow.tools.report.text import format_url, to_printable

RUNS_DIRECTORY = "runs"
Night = tuple[datetime.date, int]
"""A day in UTC, and how many later results the cell had that day."""


@dataclass(frozen=True)
class HistoryEntry:
    report: CellReport
    version_changes: list[str]
    """The packages that changed since the cell's previous result."""


def _format_code_spans(sentence: str) -> Markup:
    """Render the text between backticks in `sentence` as code."""
    parts = enumerate(to_printable(sentence).split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in parts)


_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    finalize=lambda value: to_printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
)
_ENVIRONMENT.globals |= {"SYMBOLS": grid.SYMBOLS, "diff_versions": diff_versions, "PLOT_WIDTHS": timeline.PLOT_WIDTHS}
_ENVIRONMENT.filters |= {
    "link": format_url,
    "libraries": grid.format_versions,
    "day": "{:%Y-%m-%d %H:%M} UTC".format,
    # The home directory was replaced by `~`, which a shell expands only outside quotes.
    "shell": lambda command: command.replace(" '~/", " ~/'"),
    "axes": lambda axes: [label for _, label in grid.format_axes(axes)],
    "ticks": _format_code_spans,
    # What a group shows for all of its members: their value if they agree on it, and otherwise nothing.
    "shared": lambda values: distinct.pop() if len(distinct := set(values)) == 1 else None,
    "percent": lambda x: f"{100 * x / timeline.RIGHT:.2f}%",
}
_ENVIRONMENT.tests["error_line"] = re.compile(r"\b(\w*(Error|Exception)|ERROR|FATAL|Fatal|Traceback)\b").search
_ENVIRONMENT.tests["finite"] = lambda number: number is not None and math.isfinite(number)
get_template = _ENVIRONMENT.get_template


def _get_page_name(record_name: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '-', record_name)[:100]}-{cache.make_key(record_name)[:6]}.html"


def render_standalone_page(directory: Path, scrubber: Scrubber, command: str, notes: Sequence[str] = ()) -> str:
    """Render a record's page for a kit: without the grid and `expect`, and with `command` and its `notes`."""

    def raise_error(message: str) -> None:
        raise InputError(message)

    row = scrubber.scrub_value(CellReport(*next(standalone_runs.read_runs([directory], raise_error))))
    context = {"row": row, "comparison": row.comparison, "run": row.comparison.run, "pages": {}, "notes": notes}
    context |= run_page.read_context(directory, scrubber, row.comparison.cell) | {"kit": scrubber.scrub_text(command)}
    return get_template("run.html").render(context)


def render_pages(content: ReportContent, warn: Callable[[str], None]) -> Iterator[tuple[str, str]]:
    """Yield each page's file name and content, the index last."""
    pages: dict[str, str] = {}
    for row in [*content.rows, *content.standalone_rows]:
        runs = [(entry.comparison, run) for entry in row.history for run in entry.comparison.result.runs]
        cells = {run.record: comparison.cell for comparison, run in runs if run.record in content.records}
        details = {}
        for name, cell in cells.items():
            try:
                details[name] = run_page.read_context(content.records[name], content.scrubbers[name], cell)
            except (*READ_ERRORS, YAMLError) as error:
                warn(f"{content.records[name]}: this record is corrupt, and has no page: {str(error).splitlines()[0]}")
        page_names = {name: _get_page_name(name) for name in details}
        for comparison, run in runs:
            if run.record in page_names:
                context = {"row": row, "comparison": comparison, "run": run, "pages": page_names, "kit": ""}
                pages[run.record] = f"{RUNS_DIRECTORY}/{page_names[run.record]}"
                yield pages[run.record], get_template("run.html").render(context | details[run.record])
    comparisons = [row.comparison for row in (*content.rows, *content.standalone_rows)]
    verdict_counts = Counter(item.verdict for item in comparisons)
    context = {
        "content": content,
        "pages": pages,
        "grid": _build_table(content.rows),
        "others": _build_table(content.standalone_rows),
        "changes": [(name, heading, _group_changes(rows)) for name, heading, rows in content.change_sections],
        "trainers": sorted({item.cell.trainer for item in comparisons} - {""}),
        "stacks": grid.list_stacks(content.rows),
        "verdicts": {verdict: verdict_counts[verdict] for verdict in grid.SYMBOLS if verdict_counts[verdict]},
    }
    yield "index.html", get_template("index.html").render(context)


def _build_table(rows: Sequence[CellReport]) -> tuple[list[Night], list[tuple[CellReport, dict[Night, HistoryEntry]]]]:
    """Return the columns of the index page, newest night first, and each of `rows` with its entries."""
    grid_rows = [(row, _index_by_night(row)) for row in rows]
    nights = sorted({*entries for _, entries in grid_rows}, key=lambda night: (night[0], -night[1]), reverse=True)
    return nights[:MAX_HISTORY], grid_rows


def _index_by_night(row: CellReport) -> dict[Night, HistoryEntry]:
    packages = [entry.comparison.result.packages for entry in row.history]
    diffs = [[], *itertools.starmap(diff_versions, itertools.pairwise(packages))]
    entries, day_counts = {}, Counter[datetime.date]()
    for entry, diff in reversed(list(zip(row.history, diffs, strict=True))):
        day = entry.timestamp.astimezone(datetime.UTC).date()
        entries[day, day_counts[day]] = HistoryEntry(entry, diff)
        day_counts[day] += 1
    return entries


def _group_changes(changes: Sequence[CellReport]) -> list[list[CellReport]]:
    """Group `changes` by date, cause and version changes, so that a release that breaks 200 cells is one item."""
    groups = defaultdict(list)
    for row in changes:
        item, transition = row.comparison, row.transition
        cause = item.run.state if item.run else (item.verdict, item.reason)
        date = None if transition.is_recent else transition.timestamp.date()
        groups[row.change_name, item.exit_status, cause, date, repr(transition.packages)].append(row)
    return list(groups.values())
