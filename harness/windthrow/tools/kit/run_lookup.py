"""Finds the run to pack into a kit, and the other runs of its cell."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from windthrow.checker import judge_record
from windthrow.common.errors import InputError
from windthrow.record.reader import READ_ERRORS, Record
from windthrow.tools.matrix import merge
from windthrow.tools.matrix.state import State


def _iter_records(directories: Iterable[Path], scenario: str) -> Iterator[tuple[Record, State]]:
    """Yield the conclusive records of `scenario` in `directories`, oldest first."""
    for directory in sorted(directories, key=lambda directory: directory.name):
        with suppress(*READ_ERRORS):
            record = Record(directory)
            if record.metadata["scenario"] != scenario:
                continue
            state = State.from_judgement(judge_record(record), record.spec.expect)
            if state.verdict.is_conclusive:
                yield record, state


def find_record(run: str, results: Path) -> Record:
    """Open `run`: a record directory, its name under `results`, or a scenario (for its newest failure)."""
    for directory in (Path(run), results / run):
        if (directory / "run.json").exists():
            return Record(directory)
    name = Path(run).stem if Path(run).is_file() else run
    runs = list(_iter_records(merge.load_results([results]).records.values(), name)) if results.is_dir() else []
    if not runs:
        raise InputError(f"{run}: not a record directory, and {results} has no conclusive run of such a scenario")
    return min(reversed(runs), key=lambda pair: pair[1].is_healthy)[0]


def count_occurrences(record: Record, state: State) -> tuple[int, int]:
    """Return the number of runs that ended in `state`, and the total number of runs.

    Only runs in the results directory of `record` with the same scenario, files and stack count.
    """

    def read_inputs(root: Path) -> list[bytes]:
        paths = [root / "scenario.yaml", root / "stack.lock", *sorted(root.glob("files/**/*"))]
        return [path.read_bytes() for path in paths if path.is_file()]

    directory, cell, inputs = record.directory.resolve(), record.metadata["cell"], read_inputs(record.directory)
    states = [
        peer_state
        for peer, peer_state in _iter_records(directory.parent.iterdir(), record.metadata["scenario"])
        if peer.directory != directory and peer.metadata["cell"] == cell and read_inputs(peer.directory) == inputs
    ]
    return 1 + states.count(state), 1 + len(states)
