"""Aggregates the repeats of a cell, and computes the exit status."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from windthrow.checker import Judgement

EXIT_EXPECTED, EXIT_UNEXPECTED, EXIT_BAD_INPUT, EXIT_NO_ANSWER = 0, 1, 2, 3


@dataclass(frozen=True)
class Tally:
    cell_id: str
    judgements: list[Judgement]
    min_expected: int | None

    @property
    def expected_count(self) -> int:
        return sum(run.as_expected for run in self.judgements)

    @property
    def required_count(self) -> int:
        return min(self.min_expected or len(self.judgements), len(self.judgements))

    @property
    def status(self) -> int:
        if self.expected_count >= self.required_count:
            return EXIT_EXPECTED
        # Blame the code only if too few runs would be as expected even if all undecided runs had been.
        unexpected_count = sum(not run.as_expected and run.verdict.is_conclusive for run in self.judgements)
        return EXIT_UNEXPECTED if len(self.judgements) - unexpected_count < self.required_count else EXIT_NO_ANSWER

    def __str__(self) -> str:
        verdicts = ", ".join(f"{n} {verdict}" for verdict, n in Counter(run.verdict for run in self.judgements).items())
        suffix = f" (needs {self.required_count})" if self.min_expected else ""
        return f"{self.cell_id}: {verdicts}; {self.expected_count} of {len(self.judgements)} as expected{suffix}"


def combine_statuses(statuses: Iterable[int]) -> int:
    """Return the most severe of `statuses`."""
    codes = set(statuses)
    return next((code for code in (EXIT_BAD_INPUT, EXIT_UNEXPECTED, EXIT_NO_ANSWER) if code in codes), EXIT_EXPECTED)
