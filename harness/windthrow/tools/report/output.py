"""Writes a report into its directory, and serializes it as JSON and JUnit XML."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from windthrow.common import source_files
from windthrow.common.errors import InputError
from windthrow.runner.tally import EXIT_NO_ANSWER, EXIT_UNEXPECTED
from windthrow.scenario.spec import Verdict
from windthrow.tools.matrix.comparison import BaselineComparison, Change
from windthrow.tools.matrix.state import State
from windthrow.tools.report import markdown, pages
from windthrow.tools.report.content import CellReport, ReportContent
from windthrow.tools.report.text import to_printable

FORMAT = 1
_MARKER = ".windthrow-report"
_JUNIT_TAGS = {EXIT_UNEXPECTED: "failure", EXIT_NO_ANSWER: "error"}


def write_report(content: ReportContent, directory: Path, warn: Callable[[str], None]) -> None:
    """Write `content` to `directory`, which must be absent, empty or an earlier report."""
    if directory.exists() and not (directory / _MARKER).exists() and (directory.is_file() or any(directory.iterdir())):
        raise InputError(f"{directory}: this is not an earlier report, and is not empty; use -o to choose another")
    (directory / pages.RUNS_DIRECTORY).mkdir(parents=True, exist_ok=True)
    for marker in (_MARKER, source_files.RESULTS_MARKER):
        (directory / marker).touch()
    stale_pages = set((directory / pages.RUNS_DIRECTORY).glob("*.html"))
    renderers = {"report.md": markdown.render_summary, "report.json": to_json, "junit.xml": to_xml}
    summaries = ((name, render(content)) for name, render in renderers.items())
    for name, text in itertools.chain(pages.render_pages(content, warn), summaries):
        (directory / name).write_text(text, "utf-8")
        stale_pages.discard(directory / name)
    for page in stale_pages:
        page.unlink()


def to_json(content: ReportContent) -> str:
    header = {"format": FORMAT, "status": content.exit_status, "label": content.label}
    rows = {"cells": [*map(_dump_row, content.rows)], "other_runs": [*map(_dump_row, content.standalone_rows)]}
    return json.dumps(header | rows, indent=1) + "\n"


def _dump_outcome(comparison: BaselineComparison) -> dict[str, Any]:
    state = _dump_state(comparison.run.state if comparison.run else State(verdict=Verdict.ERROR))
    return state | {"verdict": comparison.verdict, "change": comparison.change, "status": comparison.exit_status}


def _dump_state(state: State) -> dict[str, Any]:
    return state.model_dump(mode="json") | {"cause": state.cause}


def _dump_row(row: CellReport) -> dict[str, Any]:
    comparison, cell, entry = row.comparison, row.comparison.cell, row.comparison.cell.accepted
    history = [{"started": item.timestamp.isoformat(), **_dump_outcome(item.comparison)} for item in row.past_rows]
    return {
        "cell": cell.id,
        "scenario": cell.scenario,
        "case": cell.case,
        "axes": cell.axes,
        "backend": row.backend,
        "stack": cell.stack,
        "started": row.timestamp.isoformat(),
        "stale": bool(row.stale_label),
        **_dump_outcome(comparison),
        "reason": comparison.reason,
        "flaky": comparison.flakiness or None,
        "baseline": entry and {"states": [*map(_dump_state, entry.states)], "issue": entry.issue, "note": entry.note},
        "packages": comparison.result.packages,
        "packages_changed": comparison.version_changes,
        "transition": {
            "started": row.transition.timestamp.isoformat(),
            "recent": row.transition.is_recent,
            "packages_changed": row.transition.packages,
        },
        "runs": [run.model_dump(mode="json") | {"state": _dump_state(run.state)} for run in comparison.result.runs],
        "history": history,
    }


def to_xml(content: ReportContent) -> str:
    """Return `content` as JUnit XML: a suite for each backend, and a test for each cell."""
    root = Element("testsuites", name="windthrow")
    suites = {backend: SubElement(root, "testsuite", name=to_printable(backend)) for backend in content.backends}
    for row in content.rows:
        item = row.comparison
        scenario, _, name = to_printable(item.cell.id).partition("/")
        seconds = sum(run.seconds for run in item.result.runs)
        case = SubElement(suites[row.backend], "testcase", classname=scenario, name=name, time=f"{seconds:.1f}")
        if tag := "skipped" if item.change is Change.UNRESOLVABLE else _JUNIT_TAGS.get(item.exit_status):
            SubElement(case, tag, message=to_printable(f"{item.name}: {item.reason}")).text = to_printable(str(item))
        else:
            SubElement(case, "system-out").text = to_printable(str(item))
    for element in (root, *suites.values()):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(key, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=True) + "\n"
