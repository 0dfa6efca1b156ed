"""Compares a judgement with its scenario's `expect`."""

import re
from collections.abc import Iterator

from windthrow.checker.judgement import Judgement
from windthrow.common.values import format_duration
from windthrow.record.reader import Record


def find_unmet_expectations(record: Record, judgement: Judgement) -> Iterator[str]:
    expect = record.spec.expect
    if judgement.verdict not in expect.verdict:
        yield f"expected {' or '.join(expect.verdict)}"
    if expect.reason and expect.reason not in judgement.reason:
        yield f"the reason does not contain {expect.reason!r}"
    if expect.hazards == [] and judgement.hazards:
        yield f"unexpected hazard: {judgement.hazards[0]}"
    for text in (text for text in expect.hazards or () if not any(text in hazard for hazard in judgement.hazards)):
        yield f"no hazard contains {text!r}"
    patterns = {f"no node printed {text!r}": re.escape(text) for text in expect.contains}
    patterns |= {f"no node's output matches {pattern!r}": pattern for pattern in expect.matches}
    for log in record.list_logs():
        if patterns:
            text = log.read_text()
            patterns = {key: pattern for key, pattern in patterns.items() if not re.search(pattern, text, re.MULTILINE)}
    yield from patterns
    for recovery in judgement.recoveries:
        if expect.max_recovery is not None and (recovery.resume is None or recovery.resume > expect.max_recovery):
            outcome = "never resumed" if recovery.resume is None else f"took {recovery.resume:.1f}s"
            yield f"a recovery {outcome}, and `max_recovery` is {format_duration(expect.max_recovery)}"
    redone_count = sum(recovery.rounds_redone for recovery in judgement.recoveries)
    if expect.max_rounds_redone is not None and redone_count > expect.max_rounds_redone:
        yield f"{redone_count} rounds were redone, and `max_rounds_redone` is {expect.max_rounds_redone}"
