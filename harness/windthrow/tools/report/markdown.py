"""The report as Markdown, for a CI job's summary and for the tables in a README."""

from collections.abc import Callable

from windthrow.common.errors import InputError
from windthrow.tools.matrix.comparison import Change
from windthrow.tools.report import grid, track
from windthrow.tools.report.content import CellReport, ReportContent
from windthrow.tools.report.text import format_code, format_table, format_url

_MAX_CHANGES = 100


def render_summary(content: ReportContent) -> str:
    lines = [f"## {grid.SYMBOLS[content.headline_verdict]} {content.headline}", "", f"{content.tally}.", ""]
    for _, heading, rows in content.change_sections:
        lines += [f"### {heading}", "", *([] if rows else ["Nothing changed."])]
        for row in rows[:_MAX_CHANGES]:
            lines.append(
                f"- **{row.change_name}**: {format_code(row.comparison.cell.id)} on {format_code(row.backend)}"
            )
            for name, text in row.get_details():
                url = format_url(text) if name == "issue" else ""
                lines.append(f"  - {name}: <{url}>" if url else f"  - {name}: {format_code(text)}")
        if len(rows) > _MAX_CHANGES:
            lines.append(f"- and {len(rows) - _MAX_CHANGES} more, in the HTML report")
        lines.append("")
    return "\n".join([*lines, render_grid(content, show_ages=True)])


def render_grid(content: ReportContent, show_ages: bool = False) -> str:
    """Render the grid. Omit `show_ages` for a committed document, where ages would go out of date."""
    columns, grid_rows = grid.build_grid(content.rows)
    headers = ["<br>".join(map(format_code, filter(None, (*column.names, column.stack)))) for column in columns]
    rows, scenario = [], None
    for line in grid_rows:
        texts = [
            "<br>".join(_format_cell(row, column.stack, show_ages) for row in reports)
            for column, reports in zip(columns, line.cells, strict=True)
        ]
        rows.append([format_code(line.scenario) if line.scenario != scenario else "", format_code(line.name), *texts])
        scenario = line.scenario
    return f"{format_table(['scenario', 'case', *headers], rows)}\n{render_versions(content)}"


def render_versions(content: ReportContent) -> str:
    lines = [f"From runs of {content.timestamp:%Y-%m-%d} on {' and '.join(map(format_code, content.backends))}.", ""]
    for name, versions in grid.list_stacks(content.rows):
        lines.append(f"- {format_code(name)}: {', '.join(map(format_code, versions))}")
    return "\n".join(lines) + "\n"


def _format_cell(row: CellReport, column_stack: str, show_ages: bool) -> str:
    item = row.comparison
    text = f"{grid.SYMBOLS[item.verdict]} {item.label}" + (f" ({item.flakiness})" if item.flakiness else "")
    if item.exit_status:
        text = f"**{text}**" if item.change in (Change.LOST, Change.NO_ANSWER) else f"**{text}: {item.name}**"
    if issue := format_url(item.cell.accepted.issue if item.cell.accepted else ""):
        text += f" ([issue]({issue}))"
    stack = format_code(item.cell.stack) if column_stack and item.cell.stack != column_stack else ""
    return "<br>".join(filter(None, [text, item.library_timeout, stack, row.stale_label if show_ages else ""]))


_TABLES: dict[str, Callable[[ReportContent], str]] = {
    "grid": render_grid,
    "versions": render_versions,
    "reports": track.render_reports,
    "headlines": track.render_headlines,
    "survival": lambda content: track.render_survival(content, show_costs=False),
    "survival-costs": track.render_survival,
}


def fill_tables(document: bytes, name: str, content: ReportContent) -> bytes:
    """Return `document` with each table inserted between its `<!-- NAME -->` and `<!-- /NAME -->`."""
    newline = "\r\n" if b"\r\n" in document else "\n"
    for table in [table for table in _TABLES if f"<!-- {table} -->".encode() in document] or ["grid"]:
        start, end = f"<!-- {table} -->", f"<!-- /{table} -->"
        prefix, start_marker, tail = document.partition(start.encode())
        _, end_marker, suffix = tail.rpartition(end.encode())
        if not (start_marker and end_marker):
            raise InputError(f"{name}: the {table} goes between the lines {start} and {end}, and this file lacks them")
        # Keep the old table if the matrix has none of its cells.
        if text := _TABLES[table](content):
            document = prefix + start_marker + f"\n{text}".replace("\n", newline).encode() + end_marker + suffix
    return document
