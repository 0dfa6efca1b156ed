"""The input of a check: a run, its control runs, and the pairing of their trainings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from windthrow.checker.analysis.artifacts import Artifacts
from windthrow.checker.analysis.lineage import Lineage
from windthrow.checker.analysis.quality import MetricComparison, read_metrics
from windthrow.checker.analysis.rows import RowSet, get_row_set
from windthrow.checker.observation import Observation
from windthrow.node.protocol.events import JobExit, Stall, Timeout
from windthrow.node.protocol.reports import Predicted
from windthrow.record.attempts import Attempt, Fit, Training
from windthrow.record.history import History
from windthrow.record.matcher import pair_trainings
from windthrow.record.reader import Record
from windthrow.record.results import get_digests, get_final_trainings, get_main_trainings
from windthrow.scenario.spec import Spec, Verdict

_MAX_RESELECTED = 0.2
"""The fraction of rows that another healthy model may select differently."""


class ControlKind(Enum):
    TWIN = auto()
    """The same job without faults."""
    REFERENCE = auto()
    """The scenario's `reference`, for a run without faults. It is another job, so only its quality is comparable."""
    SLOWED_TWIN = auto()
    """The same job with only a delay."""


class ControlRun(NamedTuple):
    kind: ControlKind
    run: Run
    outcome: Observation
    """The observation that decided its verdict."""

    @property
    def is_healthy(self) -> bool:
        if self.kind is ControlKind.SLOWED_TWIN:
            return self.outcome.code.verdict is Verdict.RECOVERED and not self.run.history.restart_count
        return self.outcome.code.verdict is Verdict.PASSED


@dataclass(frozen=True, eq=False)
class Run:
    """A record and its control runs. What several checks derive from them is computed once."""

    record: Record
    controls: Sequence[ControlRun] = ()

    @property
    def spec(self) -> Spec:
        return self.record.spec

    @property
    def history(self) -> History:
        return self.record.history

    @property
    def job_exit(self) -> JobExit | None:
        """None if the job did not end by itself, or was stopped first."""
        is_stopped = self.history.get_first(Stall) or self.history.get_first(Timeout)
        return None if is_stopped else self.history.get_first(JobExit)

    @property
    def has_succeeded(self) -> bool:
        return bool(self.job_exit and self.job_exit.status == 0)

    @cached_property
    def final_trainings(self) -> list[Training]:
        return get_final_trainings(self.history, self.twins[0].final_trainings if self.twins else ())

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage(self.history, self.final_trainings)

    @cached_property
    def artifacts(self) -> Artifacts:
        return Artifacts(self.history, self.lineage)

    @cached_property
    def printed_metrics(self) -> list[float | None]:
        return read_metrics(self.record, self.spec.workload.quality)

    @property
    def metric(self) -> float | None:
        return self.printed_metrics[-1] if self.printed_metrics else None

    def describe_training(self, subject: Training | Fit) -> str:
        """Name the training of `subject`, as `windthrow show` numbers them. Empty if it is the only one."""
        trainings = self.history.trainings
        for number, training in enumerate(trainings, 1):
            if len(trainings) > 1 and (
                subject is training or any(subject in entry.fits for entry in training.attempts)
            ):
                line = training.last_attempt.fit_start.line
                return f"training {number} of {len(trainings)}" + (f", at {line}" if line else "")
        return ""

    def is_fault_free(self, attempt: Attempt) -> bool:
        """Return True if `attempt` began before any fault, so that its inputs are as reliable as a twin's."""
        return self.history.get_last_fault_time(attempt.start_time) is None

    @property
    def control_kind(self) -> ControlKind:
        return ControlKind.TWIN if self.spec.faults else ControlKind.REFERENCE

    def get_controls(self, kind: ControlKind) -> list[Run]:
        """Return the control runs of `kind`, or `[]` if any of them is unhealthy."""
        controls = [control for control in self.controls if control.kind is kind]
        return [control.run for control in controls] if all(control.is_healthy for control in controls) else []

    @cached_property
    def twins(self) -> list[Run]:
        return self.get_controls(ControlKind.TWIN)

    @cached_property
    def baseline(self) -> Run | None:
        """The first twin or reference."""
        return next(iter(self.get_controls(self.control_kind)), None)

    @cached_property
    def has_baseline_models(self) -> bool:
        expected = get_digests(self.baseline.final_trainings if self.baseline else ())
        return bool(expected) and None not in expected and expected == get_digests(self.final_trainings)

    @cached_property
    def has_provenance(self) -> bool:
        """True if this run and its baseline both trained a model, and recorded its rows and parameters."""
        runs = (self, self.baseline)
        return all(run and run.final_trainings and run.record.capabilities.has_provenance for run in runs)

    @cached_property
    def metric_comparison(self) -> MetricComparison | None:
        metric, expected = self.spec.workload.quality, self.baseline.metric if self.baseline else None
        if metric is None or self.metric is None or expected is None or not math.isfinite(expected):
            return None
        return MetricComparison(metric, self.metric, expected)

    @cached_property
    def twin_digests(self) -> set[str | None]:
        return {digest for twin in self.twins for digest in get_digests(twin.history.trainings)} - {None}

    @cached_property
    def changed_trainings(self) -> list[Training]:
        """The finished trainings that a fault may have changed, and whose model no twin has."""
        trainings = (training for training in get_main_trainings(self.history) if not training.is_unfinished)
        return [training for training in trainings if self.spec.faults and training.digest not in self.twin_digests]

    @cached_property
    def pairings(self) -> dict[Run, dict[Training, Training]]:
        """For each twin, this run's trainings and the twin's that do the same work. The final trainings are last."""
        pairings = {}
        for twin in self.twins:
            lists = ([entry for entry in run.history.trainings if not entry.is_unfinished] for run in (self, twin))
            # Final trainings are paired among themselves, so that a warm-up is never mistaken for one.
            final_pairs = pair_trainings(self.final_trainings, twin.final_trainings)
            other_pairs = {key: value for key, value in pair_trainings(*lists).items() if key not in final_pairs}
            pairings[twin] = other_pairs | final_pairs
        return pairings

    def get_counterparts(self, training: Training) -> list[Training]:
        return [pairs[training] for pairs in self.pairings.values() if training in pairs]

    def get_control_attempts(self, training: Training, attempt: Attempt) -> list[Attempt]:
        """Return the controls for `attempt`: the twins' last attempts, and the first of `training` if fault-free."""
        if self.is_fault_free(attempt):
            return []
        first_attempt = training.attempts[0]
        controls = [counterpart.last_attempt for counterpart in self.get_counterparts(training)]
        # A later trial of a search may have no true counterpart.
        if not training.restart_count and len(self.final_trainings) > 1:
            controls = [control for control in controls if control.fit_start.params == attempt.fit_start.params]
        is_control = self.is_fault_free(first_attempt) and first_attempt.first_round is not None
        return [*controls, first_attempt] if is_control else controls

    def get_row_controls(self, training: Training, attempt: Attempt) -> list[Attempt]:
        """Return the controls for the rows of `attempt`. If an earlier model explains them, twins are no controls."""
        controls, first_attempt = self.get_control_attempts(training, attempt), training.attempts[0]
        actual, expected = get_row_set(first_attempt), get_row_set(controls[0]) if controls else None
        if (
            actual
            and expected
            and not actual.matches(expected)
            and self._follows_other_model(training, actual, expected)
        ):
            return [] if attempt is first_attempt else [first_attempt]
        return controls

    def _follows_other_model(self, training: Training, actual: RowSet, expected: RowSet) -> bool:
        """Return True if the rows of `training` may derive from an earlier model that differs from the twins'.

        That model's importances may select the features. Its predictions may be features or labels, or select rows.
        """
        start_time = training.attempts[0].start_time
        sources = {
            source
            for source in self.history.trainings
            if source.digest
            and source.digest not in self.twin_digests
            and source.last_attempt.last_active_time < start_time
        }
        if not sources or actual.is_reencoding_of(expected):
            return bool(sources)
        predictions = (report for report in self.history.get_events(Predicted) if report.t < start_time)
        origins = (self.lineage.find_origin(report.model) for report in predictions)
        difference = actual.compare(expected)
        is_selection = max(difference.unexpected, difference.missing) < _MAX_RESELECTED and not difference.repeated
        is_related = actual.features == expected.features or is_selection
        return is_related and any(origin and origin.training in sources for origin in origins)

    @cached_property
    def has_random_rows(self) -> bool:
        """True if the job trained on other rows than a twin before any fault."""
        row_sets = (
            (get_row_set(training.attempts[0]), get_row_set(counterpart.last_attempt))
            for training in get_main_trainings(self.history)
            if self.is_fault_free(training.attempts[0])
            for counterpart in self.get_counterparts(training)
        )
        return any(actual and expected and not actual.matches(expected) for actual, expected in row_sets)
