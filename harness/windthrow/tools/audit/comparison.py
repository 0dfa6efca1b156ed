"""Compares an audit with the earlier ones of the same job, and with its baseline."""

import json
import shlex
from contextlib import suppress
from pathlib import Path

from windthrow.common.redaction.scrubber import Scrubber
from windthrow.common.redaction.values import redact_arguments, split_command
from windthrow.tools.audit.output import create_scrubber
from windthrow.tools.audit.results import FILE, FORMAT, Change, Findings, Outcome
from windthrow.tools.matrix import migration
from windthrow.tools.report.text import format_names


def load_earlier_audits(results: Path, audit: Findings) -> list[Findings]:
    """Return the audits in `results` of the same job as `audit`, newest first."""
    audits = []
    for file in results.glob(f"audit-*/{FILE}"):
        with suppress(OSError, ValueError):
            audits.append(Findings.model_validate(migration.upgrade_document(json.loads(file.read_bytes()))))
    scrubber = create_scrubber(audit)
    job = _normalize_command(audit.job, scrubber)
    audits = [old for old in audits if old.folder == audit.folder and old.format <= FORMAT]
    audits = [old for old in audits if _normalize_command(old.job, scrubber) == job and old.started < audit.started]
    return sorted(audits, key=lambda old: old.started, reverse=True)


def _normalize_command(line: str, scrubber: Scrubber) -> list[str]:
    """Split `line` into arguments and redact them, so that it compares equal with or without its secrets."""
    return split_command(scrubber.scrub_text(shlex.join(redact_arguments(split_command(line)))))


def compare_audits(audit: Findings, history: list[Findings]) -> None:
    """Set `since_last_time` of `audit`, and `was` of each of its rows, from `history`."""
    history = [entry for entry in history if entry.without_faults.outcome.is_conclusive or entry.tried_rows]
    if not history:
        return
    old_rows = [row for entry in reversed(history) for row in (entry.without_faults, *entry.rows)]
    answers = {row.threat: row for row in old_rows if row.outcome.is_conclusive}
    # An audit is stored scrubbed, so both sides are compared in that form.
    scrubber = create_scrubber(audit)
    old_audit, new_audit = scrubber.scrub_value((history[0], audit))
    old_hashes, new_hashes = old_audit.fingerprints, new_audit.fingerprints
    edited_names = sorted({name for name, _ in old_hashes.items() ^ new_hashes.items()}) if new_hashes else []
    lines = [f"changed: {format_names(edited_names)}"] if edited_names else []
    if _normalize_command(history[0].command, scrubber) != _normalize_command(audit.command, scrubber):
        lines.append("the audit's command line has changed")
    changes = []
    for row in (audit.without_faults, *audit.rows):
        if not (row.outcome.is_conclusive and (old_row := answers.get(row.threat))):
            continue
        row.was = old_row.outcome
        if old_row.outcome is not row.outcome:
            changes.append(f"{row.title}: {old_row.outcome} → {row.outcome}")
        elif old_row.remedies and not row.remedies and not row.outcome.is_bad:
            changes.append(f"{row.title}: it no longer needs a remedy")
    old_hazards, new_hazards = ({hazard.code for hazard in audit.hazards} for audit in (old_audit, new_audit))
    if audit.without_faults.outcome.is_conclusive:
        changes += [f"a hazard is gone: {code}" for code in sorted(old_hazards - new_hazards)]
        changes += [f"a hazard is new: {code}" for code in sorted(new_hazards - old_hazards)]
    rows = [audit.without_faults, *(row for row in audit.rows if not audit.only or row.threat in audit.only)]
    if titles := [row.title for row in rows if row.outcome in (Outcome.NO_ANSWER, Outcome.NOT_TRIED)]:
        changes.append(f"no answer this time: {format_names(titles)}")
    if titles := [row.title for row in rows if row.outcome.is_conclusive and not row.was]:
        changes.append(f"answered for the first time: {format_names(titles)}")
    audit.since_last_time = [*lines, *(changes or ["no answer has changed"])]


def compare_with_baseline(audit: Findings, baseline: dict[str, Outcome], strict: bool, was_stopped: bool) -> None:
    """Set `baseline` and `change` of each row that `audit` requested or ran."""
    # The budget or an interrupt may have cancelled the check that would find the control run's defect.
    if was_stopped and audit.skipped_checks and not audit.without_faults.outcome.is_bad:
        audit.without_faults.outcome = Outcome.NO_ANSWER
    rows = [row for row in audit.rows if row.verdict or not audit.only or row.threat in audit.only]
    for row in (audit.without_faults, *rows):
        row.baseline = baseline.get(row.threat)
        row.change = _classify_change(row.baseline, row.outcome, strict)


def _classify_change(expected: Outcome | None, actual: Outcome, strict: bool) -> Change:
    if actual in (Outcome.NO_ANSWER, Outcome.NOT_TRIED):
        return Change.UNANSWERED
    if expected is None:
        return Change.REGRESSED if strict and actual.is_bad else Change.NEW
    if expected is actual:
        return Change.UNCHANGED
    if Outcome.DOES_NOT_APPLY in (expected, actual):
        return Change.REGRESSED if actual.is_bad and (strict or actual is not Outcome.FAILS) else Change.CHANGED
    return Change.REGRESSED if list(Outcome).index(actual) < list(Outcome).index(expected) else Change.IMPROVED
