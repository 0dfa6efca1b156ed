"""Writes an audit as a self-contained HTML page, as Markdown and as JSON, all scrubbed of secrets."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from windthrow.checker import judge_record
from windthrow.checker.analysis.secrets import create_record_scrubber
from windthrow.common.atomic import replace_file
from windthrow.common.redaction.scrubber import Scrubber
from windthrow.record.reader import READ_ERRORS, Record
from windthrow.tools.audit.results import FILE, WITHOUT_FAULTS, Findings, Outcome, Remedy, Row
from windthrow.tools.report import grid, pages, run_page, timeline
from windthrow.tools.report.text import format_code, format_table

HTML_FILE, MD_FILE = "audit.html", "audit.md"
OUTCOME_STYLES = {
    Outcome.WRONG: "wrong",
    Outcome.DIVERGED: "diverged",
    Outcome.HANGS: "hung",
    Outcome.FAILS: "failed",
    Outcome.DEGRADED: "degraded",
    Outcome.SURVIVES: "passed",
    **dict.fromkeys((Outcome.NO_ANSWER, Outcome.NOT_TRIED, Outcome.DOES_NOT_APPLY), "inconclusive"),
}
"""The verdict whose symbol and colour each outcome uses."""
_MAX_LOG_LINES = 40


def create_scrubber(findings: Findings) -> Scrubber:
    return create_record_scrubber(row.record for row in (findings.without_faults, *findings.rows) if row.record)


def get_code_path(remedy: Remedy, directory: Path) -> Path:
    return directory / f"remedy_{remedy.key}.py"


def write_audit(findings: Findings, directory: Path) -> None:
    rows = [row for row in (findings.without_faults, *findings.rows) if row.record]
    scrubber = create_scrubber(findings)
    report = scrubber.scrub_value(findings)
    details = {row.threat: _load_details(row, scrubber, findings) for row in rows}
    page = pages.get_template("audit.html").render(findings=report, details=details, STYLES=OUTCOME_STYLES)
    texts = {FILE: report.model_dump_json(indent=2) + "\n", HTML_FILE: page, MD_FILE: render_markdown(report)}
    # The code is windthrow's own, so it is not scrubbed: a secret that equals one of its identifiers would corrupt it.
    for remedy in (change.remedy for change in findings.changes if change.remedy.code):
        get_code_path(remedy, directory).write_text(remedy.code + "\n", "utf-8")
    for name, text in texts.items():
        with replace_file(directory / name) as temporary_path:
            temporary_path.write_text(text, "utf-8")


def _load_details(row: Row, scrubber: Scrubber, findings: Findings) -> dict[str, Any] | None:
    assert row.record and row.scenario
    with suppress(*READ_ERRORS):
        record, directory = Record(row.record), findings.folder
        facts = {
            "judgement": judge_record(record, findings.inherent_codes if row.threat != WITHOUT_FAULTS else ()),
            "timeline": timeline.build_timeline(record.history),
            "scenario": os.path.relpath(row.scenario, directory),
            "record": os.path.relpath(row.record, directory),
        }
        logs = [run_page.build_excerpt(record, log, scrubber) for log in record.list_logs()[:1] if log.source == "job"]
        lines = [line for excerpt in logs for line in (*excerpt.head, *excerpt.tail)]
        return scrubber.scrub_value(facts) | {"log": lines[-_MAX_LOG_LINES:]}
    return None


def render_markdown(findings: Findings) -> str:
    lines = [f"## Will {format_code(findings.job)} survive production?", "", f"**{findings.answer}**", ""]
    if findings.advice or findings.without_faults.outcome.is_bad:
        lines += [f"Without faults: {format_code(findings.without_faults.reason)}", ""]
    if findings.advice:
        lines += [format_code(findings.advice), ""]
    if findings.baseline_file:
        summary, *differences = findings.baseline_lines
        lines += [f"### Compared with {format_code(findings.baseline_file)}", "", f"**{summary}**", ""]
        lines += [*(f"- {difference}" for difference in differences), ""]
    if findings.tried_rows:
        cells = (
            [row.title, f"{grid.SYMBOLS[OUTCOME_STYLES[row.outcome]]} {row.outcome}", format_code(row.reason), row.cost]
            for row in findings.tried_rows
        )
        lines += ["### Threats", "", format_table(["threat", "answer", "what happened", "what it cost"], cells)]
    if findings.changes:
        lines += ["### What to change", ""]
        for number, change in enumerate(findings.changes, 1):
            remedy, titles = change.remedy, " · ".join(change.helps_with)
            location = f"{format_code(remedy.line)}: " if remedy.line else ""
            lines.append(f"{number}. {location}{remedy.advice}")
            if remedy.code:
                block = f"<details><summary>Code</summary>\n\n```python\n{remedy.code}\n```\n\n</details>"
                lines += ["", *(f"   {line}".rstrip() for line in block.splitlines())]
            lines += ["", f"   For: {titles}. Proved by the scenario {format_code(remedy.proof)}.", ""]
    facts = {"without faults": findings.without_faults.reason} | findings.set_up | {"command": findings.command}
    sections = {
        "Hazards": [format_code(hazard.text) for hazard in findings.hazards],
        "Not checked": [f"{check}: {format_code(reason)}" for check, reason in findings.skipped_checks.items()],
        "Since the last audit": [*map(format_code, findings.since_last_time)],
        "Not tried": [f"{row.title}: {row.reason}" for row in findings.untried_rows],
        "Setup": [f"{label}: {format_code(text)}" for label, text in facts.items()],
    }
    for title, items in sections.items():
        lines += [f"### {title}", "", *(f"- {item}" for item in items), ""] if items else []
    return "\n".join(lines)
