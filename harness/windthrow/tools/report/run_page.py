"""Reads the content of a run's page from its record."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from windthrow.checker import Code, judge_record
from windthrow.checker.analysis import hangs
from windthrow.common.redaction.scrubber import Scrubber
from windthrow.node.protocol.events import Dump, JobStart
from windthrow.record.reader import Line, Log, Record
from windthrow.tools.matrix.results_file import PlannedCell
from windthrow.tools.report import rerun_command, timeline
from windthrow.tools.report.text import to_printable

_HEAD_LINES, _TAIL_LINES, _MAX_LINE_LENGTH, _MAX_FILE_LENGTH = 300, 700, 2000, 200_000
_SIGNATURE_TOKENS = 4


@dataclass(frozen=True)
class Excerpt:
    name: str
    head: list[Line]
    omitted_count: int
    tail: list[Line]

    @property
    def line_count(self) -> int:
        return len(self.head) + self.omitted_count + len(self.tail)


def build_excerpt(record: Record, log: Log, scrubber: Scrubber, name: str = "") -> Excerpt:
    """Return the head and tail of `log`, with times from the job's start, as on the timeline.

    Lines are scrubbed before truncation, which could hide a secret.
    """
    origin = start.t if (start := record.history.get_first(JobStart)) else 0
    lines = (Line(seconds - origin, to_printable(text)) for seconds, text in log.read_lines())
    head, omitted_count, tail = scrubber.scrub_log(lines, _HEAD_LINES, _TAIL_LINES)
    parts = [[Line(time, _truncate_text(text, _MAX_LINE_LENGTH)) for time, text in part] for part in (head, tail)]
    return Excerpt(name, parts[0], omitted_count, parts[1])


def _truncate_text(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters in the record)"


def _read_logs(record: Record, scrubber: Scrubber, prefix: str = "") -> list[Excerpt]:
    logs = [log for log in record.list_logs() if not prefix or log.source == "job"]
    return [build_excerpt(record, log, scrubber, f"{prefix}{log.node}: {log.source}") for log in logs]


def read_stacks(path: Path, scrubber: Scrubber) -> str:
    return scrubber.scrub_text(to_printable(path.read_text("utf-8", errors="replace")))


def _read_scenario(record: Record, scrubber: Scrubber) -> str:
    """Return the scenario's text. With a secret, it is scrubbed as data and dumped, as YAML escapes could hide it."""
    config = record.spec.to_config()
    scrubbed_config, stream = scrubber.scrub_value(config), io.StringIO()
    if scrubbed_config == config:
        return (record.directory / "scenario.yaml").read_text("utf-8", errors="replace")
    YAML().dump(scrubbed_config, stream)
    return stream.getvalue()


def _get_dump_title(path: Path, record: Record, prefix: str) -> str:
    """Return the name of the process whose stacks are in `path`."""
    history, job = record.history, record.history.get_last(JobStart)
    dump = next((event for event in history.get_events(Dump) if event.file == f"stacks/{path.name}"), None)
    ranks = [str(fit) for fit, fit_dump in hangs.find_stuck_fits(history) if fit_dump is dump]
    is_script = dump and job and (dump.node, dump.pid) == (job.node, job.pid)
    return prefix + (", ".join(ranks) or ("the job's script" if is_script else "another process"))


def _find_exception_line(signature: str, logs: list[Excerpt]) -> Line | None:
    """Return the first line with the first words of `signature`, which lacks the times, paths and numbers."""
    tokens = re.findall(r"[A-Za-z]{3,}", re.sub(r"\bPATH\b", "", signature))[:_SIGNATURE_TOKENS]
    lines = (line for log in logs for line in (*log.head, *log.tail))
    return next((line for line in lines if tokens and all(token in line.text for token in tokens)), None)


def read_context(directory: Path, scrubber: Scrubber, cell: PlannedCell) -> dict[str, Any]:
    record = Record(directory)
    twin, judgement = record.twin, judge_record(record)
    context = {
        "metadata": record.metadata,
        "source": record.spec.source,
        "judgement": judgement,
        "timeline": timeline.build_timeline(record.history),
        "twin_timeline": timeline.build_timeline(twin.history) if twin else None,
        "metric": record.spec.workload.quality,
        "command": rerun_command.build_command(record, cell),
    }
    dumps = [
        (_get_dump_title(path, source, prefix), _truncate_text(read_stacks(path, scrubber), _MAX_FILE_LENGTH))
        for source, prefix in ((record, ""), (twin, "the twin's "))
        if source
        for path in source.directory.glob("stacks/*.txt")
    ]
    logs = [*_read_logs(record, scrubber), *(_read_logs(twin, scrubber, "the twin's ") if twin else [])]
    finding = judgement.root_finding
    exception = finding.signature.exception if finding.code is Code.EXCEPTION else ""
    return scrubber.scrub_value(context) | {
        "dumps": sorted(dumps, key=lambda dump: (not dump[0].startswith("rank"), len(dump[0]), dump)),
        "logs": logs,
        "cause_line": _find_exception_line(exception, logs),
        "scenario": _truncate_text(_read_scenario(record, scrubber), _MAX_FILE_LENGTH),
    }
