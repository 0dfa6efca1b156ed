"""The requests and results of replay, and the limit on a loss. Results hold statistics and column names only."""

from __future__ import annotations

import math
import statistics
from typing import Literal

from .message import Message
from .reports import Report

MAX_REFERENCES = 8
_MIN_REFERENCES = 3
_SPREAD_FACTOR, _EARLY_SPREAD_FACTOR = 5, 40
_GAIN_FRACTION, _MIN_GAIN_FRACTION, _LOSS_FRACTION, _MIN_LOSS_FRACTION = 0.06, 0.015, 0.3, 0.002


class ReplayTask(Message, kind="replay_task"):
    """The captures of one training, by their names in the store."""

    subject: str
    """The id of a fit of its last attempt."""
    inputs: list[str]
    """Of each rank of the last attempt."""
    outcomes: list[str]
    """Of those ranks that finished."""
    earlier_inputs: list[list[str]]
    """Of each earlier attempt that has rounds in the model."""
    free_work: float = 0
    """The cells times rounds that its first reference may use, however short the training was."""


class Losses(Message, kind="losses"):
    """A model's loss, and those of single-process references with different random seeds. Lower is better."""

    metric: str
    is_negated: bool
    """Whether the values are the negatives of a metric that is maximized."""
    actual: float
    references: list[float]
    untrained: float
    """The loss of a constant prediction."""

    @property
    def tolerance(self) -> float:
        """The largest excess that is never harm: a small part of what training gains, and less if the loss is small."""
        reference = statistics.median(self.references)
        gain, perfect = abs(self.untrained - reference), -1 if self.is_negated else 0
        remainder = reference - perfect if reference >= perfect else math.inf
        # A training that learns nothing has no gain, and no spread.
        minimum = max(_MIN_GAIN_FRACTION * gain, _MIN_LOSS_FRACTION * abs(reference), 1e-9)
        return max(min(_GAIN_FRACTION * gain, _LOSS_FRACTION * remainder), minimum)

    @property
    def is_worse(self) -> bool | None:
        """Whether `actual` is outside the references' spread. None if that takes another reference."""
        if not all(map(math.isfinite, self.references)) or self.actual <= max(self.references) + self.tolerance:
            return False
        if len(self.references) < _MIN_REFERENCES:
            return None
        is_complete = len(self.references) >= MAX_REFERENCES
        spread = statistics.stdev(self.references) * (_SPREAD_FACTOR if is_complete else _EARLY_SPREAD_FACTOR)
        if not self.actual <= max(self.references) + self.tolerance + spread:
            return True
        return False if is_complete else None


class ReplayResult(Report):
    subject: str
    """That of the task."""


class ReferenceCompared(ReplayResult, kind="reference_compared", is_blocking=True):
    """A distributed model was compared with one process's, on the same rows and configuration."""

    losses: Losses
    row_count: int
    is_sample: bool
    sorted_by: str = ""
    """If shuffling the rows among the ranks removes the harm: `the label`, a feature's name, or `something else`."""
    parameter: str = ""
    """A parameter without which the harm does not occur."""


class ResumeCompared(ReplayResult, kind="resume_compared", is_blocking=True):
    """A resumed model was compared with its own checkpoint, continued on the inputs of its first attempt."""

    losses: Losses


class InputsDiffer(ReplayResult, kind="inputs_differ", is_blocking=True):
    between: Literal["ranks", "attempts"]
    aspect: Literal["columns", "categories", "classes", "offset", "weight", "query_size", "objective"]
    column: str = ""


class ShardsSuspect(ReplayResult, kind="shards_suspect", is_blocking=True):
    """The shards overlap, or differ in how labels depend on features. Only a run on one worker can show a defect."""


class HoldoutCompared(ReplayResult, kind="holdout_compared", is_blocking=True):
    """The job validated or predicted on rows that the last attempt did not train on."""

    row_count: int
    leaked_count: int
    """How many of them an earlier attempt trained on."""


class PredictionInputs(Report, kind="prediction_inputs", is_blocking=True):
    """A sample of the distinct rows that the job predicted on, outside its fits."""

    hashes: list[int]
    """The `SAMPLE_SIZE` lowest, in ascending order."""


class MetricCompared(ReplayResult, kind="metric_compared", is_blocking=True):
    name: str
    reported: float
    expected: float
    """The value on the validation rows of all ranks, with whole queries."""
    tolerance: float


class QueriesCounted(ReplayResult, kind="queries_counted", is_blocking=True):
    """A distributed training has a ranking objective."""

    query_count: int
    """0 if the ranks were given no queries."""
    split_count: int
    has_ambiguous_ids: bool = False
    """Whether the ranks use the same ids, and nothing shows whether those mean the same queries."""
