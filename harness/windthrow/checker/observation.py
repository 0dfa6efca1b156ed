"""What a check yields: an `Observation`, and the comparison that decides whether it is a finding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from windthrow.checker.codes import Code, Signature
lazy from windthrow.checker.run import Run
lazy from windthrow.record.attempts import Fit, Training

_NO_SIGNATURE = Signature()


@dataclass(frozen=True)
class Exact:
    """A value that is reported if all of `expected` agree, and `actual` differs."""

    actual: object
    expected: Sequence[object]


class TimingDependent(Exact):
    """An exact value that may depend on timing."""


class Categorical(Exact):
    """An exact value that the job may draw at random from a few choices, so that twins can agree by chance."""


@dataclass(frozen=True)
class Numeric:
    """A number that is reported if it is outside the spread of `expected`. See `spread.classify_value`."""

    actual: float
    expected: Sequence[float]
    tolerance: float = 0
    step: float = 0


type Comparison = Exact | Numeric

DIFFERS_FROM_TWINS = Exact(actual=True, expected=[False])
"""The comparison for a defect that the check itself has confirmed against each existing twin."""


class Observation:
    """A candidate finding. Without a `comparison` it is a violated invariant, which needs no twin.

    `template` names its text in checker/messages.toml, by default the code. `details` are that text's other variables.
    `related` is an observation that the text quotes. `measure_progress` marks a shortfall that a job with a time
    budget would have from lost time alone, and returns the compared amount for a control run. `follows_model` marks a
    difference that training on fewer rows or workers explains.
    """

    def __init__(
        self,
        code: Code,
        comparison: Comparison | None = None,
        *,
        actual: JsonValue = None,
        expected: JsonValue = None,
        location: str | None = None,
        signature: Signature = _NO_SIGNATURE,
        exceptions: Sequence[str] = (),
        evidence: Sequence[str] = (),
        template: str | None = None,
        related: Observation | None = None,
        measure_progress: Callable[[Run], int] | None = None,
        follows_model: bool = False,
        **details: object,
    ) -> None:
        self.code, self.comparison, self.signature = code, comparison, signature
        self.actual, self.expected, self.location = actual, expected, location or None
        self.exceptions, self.evidence = exceptions, evidence
        self.template, self.related, self.details = template or code.value, related, details
        self.measure_progress, self.follows_model = measure_progress, follows_model
        self.training_name = ""

    def attribute_to(self, run: Run, subject: Training | Fit) -> Observation:
        """Make the message name the training of `subject`, if `run` has several."""
        self.training_name = run.describe_training(subject)
        return self
