"""Reads runs that are part of no matrix, such as those of `windthrow run`. Each is compared with its `expect`."""

import datetime
import itertools
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from windthrow.checker import judge_record
from windthrow.common import cache
from windthrow.common.errors import InputError
from windthrow.record import files
from windthrow.record.reader import READ_ERRORS, Record
from windthrow.tools.matrix.comparison import BaselineComparison
from windthrow.tools.matrix.results_file import CellResult, PlannedCell, RunSummary


class _Run(NamedTuple):
    start_time: datetime.datetime
    backend: str
    cell: PlannedCell
    result: CellResult
    input_key: str
    """Equal for runs of the same scenario, code and packages."""
    job: str
    """Set for the scenarios of an audit or a hunt, whose names are the same for every job."""
    project: str
    """The directory of that job, or else of the scenario file. Empty if unknown."""


def read_runs(
    directories: Iterable[Path], warn: Callable[[str], None]
) -> Iterator[tuple[datetime.datetime, str, BaselineComparison]]:
    """Yield one result for consecutive runs with equal inputs, so that a final success does not hide failures."""
    runs = []
    for directory in directories:
        try:
            runs.append(_read_run(directory))
        except READ_ERRORS as error:
            warn(str(error) if isinstance(error, InputError) else f"{directory}: its run.json is corrupt")
    runs = sorted(_qualify_ids(runs), key=lambda run: (run.cell.id, run.backend, run.start_time))
    for _, group in itertools.groupby(runs, lambda run: (run.cell.id, run.backend, run.input_key)):
        group_runs = list(group)
        # Earlier verdicts must not mask an inconclusive last run.
        is_conclusive = group_runs[-1].result.runs[0].state.verdict.is_conclusive
        for part in filter(None, [group_runs] if is_conclusive else [group_runs[:-1], group_runs[-1:]]):
            result = part[-1].result.model_copy(update={"runs": [run.result.runs[0] for run in part]})
            yield part[-1].start_time, part[-1].backend, BaselineComparison(part[-1].cell, result)


def _read_run(directory: Path) -> _Run:
    record = Record(directory)
    metadata, spec = record.metadata, record.spec
    fields = {key: metadata[key] for key in ("title", "axes", "stack")}
    trainer = spec.workload.trainer or "script"
    cell = PlannedCell(id=metadata["cell"], trainer=trainer, at_least=spec.expect.at_least, **fields)
    run = RunSummary.from_judgement(directory.resolve().name, judge_record(record), metadata.get("seconds", 0))
    result = CellResult(cell=cell.id, runs=[run], packages={"python": metadata["python"], **metadata["packages"]})
    # `at_least` counts the runs of one command. A checkout's content shows only in the lock.
    batch, lock = cell.at_least and (metadata.get("batch") or directory.name), directory / "stack.lock"
    pins = lock.read_text("utf-8") if lock.exists() else result.packages
    input_key = cache.make_key(spec.to_config(), pins, batch, cache.hash_contents(files.list_copies(directory)))
    start_time = datetime.datetime.fromisoformat(metadata["started"])
    return _Run(start_time, metadata["backend"], cell, result, input_key, *_identify_job(record))


def _identify_job(record: Record) -> tuple[str, str]:
    file, workload = Path(record.metadata["file"]), record.spec.workload
    if not (match := re.search(r"/((?:audit|hunt)-\d{8}-[^/]+)/", str(file))):
        return "", str(file.parent) if os.path.exists(file) else ""
    name, project = workload.name, ""
    with suppress(*READ_ERRORS):
        audit = json.loads((record.directory.parent / match[1] / "audit.json").read_bytes())
        name, project = audit["job"], audit["folder"]
    return " ".join([name, *workload.args]), project


def _qualify_ids(runs: list[_Run]) -> Iterator[_Run]:
    """Add the axis `job` to the cells of `runs` where different jobs could otherwise share an ID."""
    projects = defaultdict(set)
    for run in runs:
        projects[run.cell.id, run.job].add(run.project)
    for run in runs:
        is_ambiguous = len(projects[run.cell.id, run.job] - {""}) > 1
        if label := ": ".join(filter(None, [run.project if is_ambiguous else "", run.job])):
            update = {"id": f"{run.cell.id}[job={label}]", "axes": run.cell.axes | {"job": label}}
            run = run._replace(cell=run.cell.model_copy(update=update))
        yield run
