"""The track record as Markdown: the reports that scenarios reproduce, and which trainer survives which fault."""

import itertools
import re
from collections.abc import Iterable

from windthrow.common.values import format_count
from windthrow.engines import TRAINERS
from windthrow.scenario.spec import Verdict
from windthrow.tools.matrix.comparison import BaselineComparison
from windthrow.tools.report import grid
from windthrow.tools.report.content import ReportContent
from windthrow.tools.report.text import format_code, format_table, format_text, format_url

_MAX_REASON = 90


def _group_by_scenario(comparisons: Iterable[BaselineComparison]) -> list[list[BaselineComparison]]:
    """Group `comparisons` by scenario, with the failures first in each group."""
    items = sorted(comparisons, key=lambda item: (item.cell.scenario, item.run.state.health if item.run else 0))
    return [list(group) for _, group in itertools.groupby(items, lambda item: item.cell.scenario)]


def _format_source(item: BaselineComparison) -> str:
    if issue := re.fullmatch(r"https://github\.com/[\w-]+/([\w.-]+)/(?:issues|pull)/(\d+)", item.cell.source):
        return f"[{issue[1]}#{issue[2]}]({issue[0]})"
    if url := format_url(item.cell.source):
        return f"<{url}>"
    return format_text(item.cell.source) or "found with windthrow"


def _format_verdict(item: BaselineComparison) -> str:
    return "<br>".join(filter(None, [f"{grid.SYMBOLS[item.verdict]} {item.label}", item.library_timeout]))


def _format_symptom(item: BaselineComparison) -> str:
    if item.run and item.run.state.health:
        return _format_verdict(item)
    reason = item.run.symptom if item.run else item.reason
    reason = reason if len(reason) <= _MAX_REASON else reason[: _MAX_REASON - 1] + "…"
    return f"{_format_verdict(item)}: {format_code(reason)}"


def _format_row(group: list[BaselineComparison]) -> list[str]:
    """Format a scenario's first failure and its passing cases. A cell without a verdict is always listed."""
    first, passing_cases = group[0], []
    lines = [_format_symptom(first), f"on {format_code(first.cell.stack)}"]
    for item in group:
        if item.run and item.run.state.verdict.is_conclusive:
            if item.run.state.health:
                passing_cases.append(format_code(item.cell.case))
        elif item is not first:
            lines.append(f"{format_code(item.cell.case)}: {_format_verdict(item)}")
    heading = f"{format_code(first.cell.scenario)}<br>{format_text(first.cell.title)}"
    return [heading, "<br>".join(lines), ", ".join(passing_cases)]


def render_reports(content: ReportContent) -> str:
    """Render the scenarios that have the tag `found`, and then those with a `source`."""
    items, headers, parts = content.comparisons, ["scenario", "verdict", "ends well with"], []
    if groups := _group_by_scenario(item for item in items if "found" in item.cell.tags and not item.cell.source):
        parts += [f"{len(groups)} found with windthrow:\n", format_table(headers, map(_format_row, groups))]
    if groups := _group_by_scenario(item for item in items if item.cell.source):
        groups.sort(key=lambda group: _format_source(group[0]).lower())
        rows = [[_format_source(group[0]), *_format_row(group)] for group in groups]
        table = format_table(["report", *headers], rows)
        parts += [f"{format_count(len(groups), 'scenario')} from public reports:\n", table]
    return "\n".join(parts)


def render_headlines(content: ReportContent) -> str:
    """Render one failure of each scenario that has the tag `headline`."""
    groups = _group_by_scenario(item for item in content.comparisons if "headline" in item.cell.tags)
    rows = [
        [format_code(item.cell.scenario), format_text(item.cell.title), _format_source(item), _format_verdict(item)]
        for item, *_ in groups
    ]
    return format_table(["scenario", "what happens", "report", "verdict"], rows) if rows else ""


def render_survival(content: ReportContent, show_costs: bool = True) -> str:
    """Render the cells that have the tag `survival`: a row for each trainer, and a column for each case."""
    cells = {(item.cell.trainer, item.cell.case): item for item in content.comparisons if "survival" in item.cell.tags}
    trainers = sorted({trainer for trainer, _ in cells}, key=[*TRAINERS, "script"].index)
    cases = sorted({case for _, case in cells})

    def format_outcome(item: BaselineComparison | None) -> str:
        if not item:
            return ""
        if not (show_costs and item.run and item.verdict == Verdict.RECOVERED):
            return _format_verdict(item)
        if not item.run.recoveries:
            return f"{_format_verdict(item)}<br>no restart"
        seconds = sum(recovery.resume or 0 for recovery in item.run.recoveries)
        round_count = sum(recovery.rounds_redone for recovery in item.run.recoveries)
        return f"{_format_verdict(item)}<br>{seconds:.0f}s, {round_count} redone"

    rows = [[format_code(name), *(format_outcome(cells.get((name, case))) for case in cases)] for name in trainers]
    footer = f"\nFrom runs of {content.timestamp:%Y-%m-%d}.\n" if show_costs else ""
    return format_table(["trainer", *map(format_code, cases)], rows) + footer if rows else ""
