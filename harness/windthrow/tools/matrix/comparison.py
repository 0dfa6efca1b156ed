"""Compares a cell's result with its baseline entry or, if it has none, with its `expect`."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from windthrow.engines import MAIN_PACKAGES
from windthrow.runner.tally import EXIT_EXPECTED, EXIT_NO_ANSWER, EXIT_UNEXPECTED
from windthrow.tools.matrix.results_file import CellResult, PlannedCell, RunSummary

_LIBRARIES = ("xgboost", "lightgbm", *MAIN_PACKAGES)


class Change(StrEnum):
    """How a cell differs from its baseline. The most urgent comes first."""

    REGRESSED = "regressed"
    NEW_FAILURE = "failing in a new way"
    LOST = "lost"
    NO_ANSWER = "no answer"
    MISSING = "missing"
    FIXED = "fixed"
    CHANGED = "changed"
    NEW = "new"
    UNRESOLVABLE = "unresolvable"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class BaselineComparison:
    cell: PlannedCell
    result: CellResult

    def is_expected(self, run: RunSummary) -> bool:
        entry = self.cell.accepted
        if not entry:
            return not run.unmet and run.state.verdict.is_conclusive
        # In a race, an allowed verdict that is not in the baseline is no change. A new cause for one that is in it is.
        verdicts = {state.verdict for state in entry.states if not (state.without_faults or state.unmet)}
        is_race_outcome = verdicts & set(self.cell.race) and run.state.verdict in set(self.cell.race) - verdicts
        return run.state in entry.states or bool(is_race_outcome and not run.unmet)

    @cached_property
    def valid_runs(self) -> list[RunSummary]:
        """The runs that are not `error` or `inconclusive`."""
        return [run for run in self.result.runs if run.state.verdict.is_conclusive]

    @cached_property
    def disagreeing_runs(self) -> list[RunSummary]:
        """The runs that differ from what is expected. Empty if `expect.at_least` is set and enough runs agree."""
        mismatches = [run for run in self.valid_runs if not self.is_expected(run)]
        return [] if self.cell.at_least and len(self.valid_runs) - len(mismatches) >= self.cell.at_least else mismatches

    @cached_property
    def run(self) -> RunSummary | None:
        """The run to display: the first that disagrees, if any does."""
        runs = self.disagreeing_runs or [*filter(self.is_expected, self.valid_runs), *self.result.runs]
        return runs[0] if runs else None

    @cached_property
    def change(self) -> Change:
        entry = self.cell.accepted
        if self.cell.gone or self.result.mishap == "unresolvable":
            return Change.MISSING if entry else Change.UNRESOLVABLE
        if not self.valid_runs:
            return Change.LOST if self.result.mishap == "lost" else Change.NO_ANSWER
        if not entry:
            return Change.NEW
        if not self.disagreeing_runs:
            return Change.UNCHANGED
        health, old_healths = self.disagreeing_runs[0].state.health, [state.health for state in entry.states]
        if health > max(old_healths):
            return Change.FIXED
        return Change.REGRESSED if health < min(old_healths) else Change.CHANGED if health else Change.NEW_FAILURE

    @property
    def exit_status(self) -> int:
        if self.change in (Change.LOST, Change.NO_ANSWER):
            return EXIT_NO_ANSWER
        return EXIT_UNEXPECTED if self.disagreeing_runs or self.change is Change.MISSING else EXIT_EXPECTED

    @property
    def name(self) -> str:
        if self.change is not Change.NEW:
            return self.change
        name = "not as expected" if self.disagreeing_runs else "as expected"
        return f"new, {name}" if self.cell.has_baseline else name

    @property
    def verdict(self) -> str:
        """The verdict, or one word for why there is none."""
        return self.run.state.verdict if self.run else "missing" if self.cell.gone else self.result.mishap or "lost"

    @property
    def label(self) -> str:
        return self.run.state.label if self.run else self.verdict

    @property
    def library_timeout(self) -> str:
        """For a hang: when the library's own timeout would end it. Empty if unknown."""
        return str(self.run.gives_up or "") if self.run else ""

    @property
    def flakiness(self) -> str:
        """How many runs ended like the displayed one, such as `1 of 3`. Empty if all did."""
        match_count = sum(run.state == self.run.state for run in self.valid_runs) if self.run else 0
        return f"{match_count} of {len(self.valid_runs)}" if match_count < len(self.valid_runs) else ""

    @property
    def reason(self) -> str:
        if self.cell.gone:
            return "the baseline has this cell, and the scenarios no longer do"
        return self.run.reason if self.run else self.result.detail

    @property
    def version_changes(self) -> list[str]:
        """The packages that changed since the entry was accepted."""
        entry = self.cell.accepted
        return diff_versions(entry.packages, self.result.packages) if entry else []

    def get_details(self) -> list[tuple[str, str]]:
        """Return the labelled lines that explain a change."""
        entry, run = self.cell.accepted, self.run
        labels = ", ".join(item.state.label for item in self.result.runs) if self.result.runs[1:] else ""
        details = {
            "was": str(entry or ""),
            "now": str(run or ""),
            "reason": self.reason,
            "expect": "; ".join(run.unmet) if run and (not entry or run.state.unmet) else "",
            "flaky" if self.flakiness else "runs": f"{self.flakiness}: {labels}".removeprefix(": "),
            "packages": ", ".join(self.version_changes) or ("none changed" if entry and entry.packages and run else ""),
            "issue": entry.issue if entry else "",
            "note": entry.note if entry else "",
        }
        return [(name, text) for name, text in details.items() if text]

    def __str__(self) -> str:
        return "\n".join([f"{self.cell.id}: {self.name}", *(f"  {name:<9}{text}" for name, text in self.get_details())])


def diff_versions(old_pins: dict[str, str], new_pins: dict[str, str]) -> list[str]:
    """Return a line for each package whose version changed, the libraries under test first."""
    if not (old_pins and new_pins):
        return []
    names = [name for name in old_pins | new_pins if old_pins.get(name) != new_pins.get(name)]
    names.sort(key=lambda name: (not name.startswith(_LIBRARIES), name))
    return [f"{name} {old_pins.get(name, 'absent')} → {new_pins.get(name, 'absent')}" for name in names]
