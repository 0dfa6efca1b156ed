"""`windthrow accept`: writes a matrix's results to the baseline files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from windthrow.common.atomic import lock_files
from windthrow.common.errors import InputError
from windthrow.tools.matrix import baseline
from windthrow.tools.matrix.baseline import Baseline, Entry
from windthrow.tools.matrix.cell_selection import match_names
from windthrow.tools.matrix.comparison import BaselineComparison, Change
from windthrow.tools.matrix.merge import StoredResults


@dataclass
class Acceptance:
    accepted_lines: list[str] = field(default_factory=list)
    refused_lines: list[str] = field(default_factory=list)
    written_paths: list[Path] = field(default_factory=list)


def update_baselines(results: StoredResults, file: Path | None, patterns: Sequence[str], issue: str) -> Acceptance:
    """Accept the newest matrix in `results`, and those with the same label, such as its runs on other backends."""
    if not results.matrices:
        raise InputError("there is no matrix in these results; run `windthrow matrix` first")
    last_matrix = results.matrices[-1]
    by_cell: dict[tuple[Path, str], list[BaselineComparison]] = defaultdict(list)
    for matrix in results.matrices:
        if matrix is last_matrix or (last_matrix.plan.label and matrix.plan.label == last_matrix.plan.label):
            for item in matrix.comparisons:
                by_cell[file or Path(item.cell.baseline), item.cell.id].append(results.rejudge_runs(item))
    names = match_names([name for _, name in by_cell], patterns)
    paths = list(dict.fromkeys(path for path, _ in by_cell))
    for path in paths:
        if not (file or path.parent.is_dir()):
            raise InputError(f"{path.parent}: no such directory; accept where the matrix ran, or pass --baseline")
    outcome = Acceptance()
    with lock_files(paths):
        old_baselines = {path: baseline.read_baseline(path) for path in paths}
        new_baselines = {path: dict(entries) for path, entries in old_baselines.items()}
        for (path, name), comparisons in by_cell.items():
            if name in names:
                _accept_cell(new_baselines[path], comparisons, last_matrix.plan.crossed, issue, bool(patterns), outcome)
        for path in paths:
            if new_baselines[path] != old_baselines[path]:
                baseline.write_baseline(path, new_baselines[path])
                outcome.written_paths.append(path)
    return outcome


def _accept_cell(
    entries: Baseline, items: list[BaselineComparison], axes: list[str], issue: str, is_named: bool, outcome: Acceptance
) -> None:
    name = items[0].cell.id
    entry = entries.get(name)
    comparisons = [BaselineComparison(item.cell.model_copy(update={"accepted": entry}), item.result) for item in items]
    primary = comparisons[0]
    if no_verdict := next((item for item in comparisons if item.change in (Change.LOST, Change.NO_ANSWER)), None):
        outcome.refused_lines.append(f"{name}: {no_verdict.label}: {no_verdict.reason}")
        return
    if not any(item.valid_runs for item in comparisons):
        if entry and (entry.issue or entry.note) and not primary.cell.gone:
            outcome.refused_lines.append(f"{name}: unresolvable, and kept for its issue or note: {primary.reason}")
        elif entries.pop(name, None):
            outcome.accepted_lines.append(f"{name}: removed: {primary.reason}")
        return
    state_lists = [[run.state for run in item.valid_runs] for item in comparisons]
    mismatch = next((item for item in comparisons if item.disagreeing_runs or not entry), None)
    if mismatch and not (all(state_lists) and (primary.cell.race or set.intersection(*map(set, state_lists)))):
        outcome.refused_lines.append(f"{name}: the backends disagree; use a separate baseline for each")
        return
    states = [*run_states for run_states in state_lists]
    all_states = [*entry.states, *states] if entry else states
    if entry and not mismatch:
        states = entry.states
    elif all(state.verdict in primary.cell.race and not state.without_faults for state in all_states):
        states = all_states
    sample = next(item for item in comparisons if item.valid_runs)
    seconds = max(round(sample.valid_runs[0].seconds), 1)
    entries[name] = Entry(
        states=list(dict.fromkeys(states)),
        issue=issue if issue and (is_named or mismatch) else entry.issue if entry else "",
        note=entry.note if entry else "",
        # Durations vary from run to run, and would fill the diff.
        seconds=entry.seconds if entry and entry.seconds / 3 <= seconds <= entry.seconds * 3 else seconds,
        stack=sample.cell.stack,
        packages=sample.result.packages,
        crossed=axes,
    )
    if mismatch:
        outcome.accepted_lines.append(f"{name}: {mismatch.change}: {entries[name]}")
