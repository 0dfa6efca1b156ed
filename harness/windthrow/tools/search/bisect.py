"""Finds the first release at which a cell's verdict or cause differs from that of the good release."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from windthrow.common.errors import WindthrowError
from windthrow.tools.matrix.state import State

_MAX_RUNS, _MAX_INCONCLUSIVE_RUNS = 12, 3
_MISS_PROBABILITY = 0.05


class InstallationError(WindthrowError):
    """The release cannot be installed with the rest of the stack."""


class InconclusiveError(WindthrowError):
    """The good end is flaky, or the bad end does not differ from it. The message gives the reason."""

    def __init__(self, message: str, has_verdicts: bool = True) -> None:
        super().__init__(message)
        self.has_verdicts = has_verdicts


@dataclass
class Step:
    release: str
    states: list[State] = field(default_factory=list)
    skip_reason: str = ""
    is_exhausted: bool = False
    """Too many of its runs were `error` or `inconclusive`, so it is not run again."""

    def __str__(self) -> str:
        runs = [f"{state}, {count} of {len(self.states)}" for state, count in Counter(self.states).items()]
        return f"skipped: {self.skip_reason}" if self.skip_reason else "; ".join(runs)


class Boundary(NamedTuple):
    good: Step
    skipped_steps: list[Step]  # any of them may be the first bad release
    bad: Step


@dataclass
class Bisection:
    releases: Sequence[str]
    """From the good end to the bad one."""
    run_release: Callable[[str, int], list[State]]
    """Runs a release the given number of times, or raises InstallationError."""
    show_step: Callable[[Step, str], None]
    min_runs: int = 2
    """How many good runs make a release good. For a flaky failure it rises, up to 12, to keep misses below 5%."""

    def find_boundary(self) -> Boundary:
        steps = [Step(release) for release in self.releases]
        good_state = self._check_ends(steps[0], steps[-1])

        def is_bad(step: Step) -> bool:
            return any(state != good_state for state in step.states)

        while True:
            high = next(index for index, step in enumerate(steps) if is_bad(step))
            if high == 0:
                raise InconclusiveError(f"the good end is flaky: {steps[0]}")
            indexes = [index for index in range(high) if not steps[index].skip_reason]
            low = max(index for index in indexes if steps[index].states)
            if untested_indexes := [index for index in indexes if index > low]:
                step = steps[untested_indexes[len(untested_indexes) // 2]]
            elif len(steps[low].states) < self.min_runs and not steps[low].is_exhausted:
                step = steps[low]
            else:
                return Boundary(steps[low], steps[low + 1 : high], steps[high])
            self._run_step(step, good_state)
            self._adjust_for_flakiness(step, good_state)
            self.show_step(step, "" if step.skip_reason else "bad" if is_bad(step) else "good")

    def _check_ends(self, first_step: Step, last_step: Step) -> State:
        for step, name in ((first_step, "good"), (last_step, "bad")):
            self._run_step(step)
            self.show_step(step, f"the {name} end")
            if step.skip_reason:
                raise InconclusiveError(f"the {name} end, {step.release}, cannot be judged: {step.skip_reason}", False)
            if len(set(first_step.states)) > 1:
                raise InconclusiveError(f"the good end is flaky: {first_step}")
        good_state = first_step.states[0]
        if set(last_step.states) == {good_state}:
            raise InconclusiveError(f"both ends are {good_state}; if the failure is rare, raise --repeat")
        if all(state.health > good_state.health for state in last_step.states):
            self.show_step(last_step, "better than the good end, so this finds the release that fixed it")
        self._adjust_for_flakiness(last_step, good_state)
        return good_state

    def _run_step(self, step: Step, good_state: State | None = None) -> None:
        """Run `step` until it has `min_runs` verdicts. Runs that are `error` or `inconclusive` do not count."""
        inconclusive_states: list[State] = []
        had_verdicts = bool(step.states)
        try:
            while len(step.states) < self.min_runs and len(inconclusive_states) < _MAX_INCONCLUSIVE_RUNS:
                for state in self.run_release(step.release, self.min_runs - len(step.states)):
                    (step.states if state.verdict.is_conclusive else inconclusive_states).append(state)
        except InstallationError as error:
            step.skip_reason, step.states = str(error), []
            return
        step.is_exhausted = len(step.states) < self.min_runs
        # One failure shows that a release is bad, but too few good runs show nothing.
        if step.is_exhausted and not had_verdicts and set(step.states) <= {good_state}:
            step.states, step.skip_reason = [], f"its runs were {inconclusive_states[-1].verdict}"

    def _adjust_for_flakiness(self, step: Step, good_state: State) -> None:
        good_count = step.states.count(good_state)
        if 0 < good_count < len(step.states):
            required_runs = math.ceil(math.log(_MISS_PROBABILITY) / math.log(good_count / len(step.states)))
            self.min_runs = max(self.min_runs, min(required_runs, _MAX_RUNS))
