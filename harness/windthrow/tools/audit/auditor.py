"""Runs one audit: the control run without faults, then its one-worker check and each applicable threat."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from windthrow.checker import Code, Result, judge_record
from windthrow.checker.checks.one_worker_outputs import CHECK_NAME
from windthrow.checker.codes import INHERENT_CODES
from windthrow.checker.remarks import get_adoptions
from windthrow.checker.run import Run
from windthrow.common.values import format_count, format_duration, format_estimate
from windthrow.faults.triggers.round import AtRound
from windthrow.record.reader import Record
from windthrow.runner.batch import Batch
from windthrow.runner.cancellation import StopReason
from windthrow.runner.capacity import LoadThrottle
from windthrow.runner.executor import Executor, Task
from windthrow.runner.setup import Setup, make_twin_setup
from windthrow.runner.shortcuts import Shortcut
from windthrow.scenario.cells import Cell
from windthrow.scenario.spec import Limits, Verdict
from windthrow.tools.audit import remedies
from windthrow.tools.audit.answers import MAX_REASON_LENGTH, AnswerBuilder, merge_moments
from windthrow.tools.audit.control_run import run_control
from windthrow.tools.audit.results import Findings, Hazard, Outcome, Row
from windthrow.tools.audit.target import AuditTarget, describe_discovery, describe_setup, describe_substitutions
from windthrow.tools.planning.faults import NotApplicableError
from windthrow.tools.planning.moments import Moment
from windthrow.tools.planning.profile import JobProfile, build_profile
from windthrow.tools.planning.threats import THREATS, WORKER_LOST, Threat, ThreatPlan


class ProgressReporter(Protocol):
    def log_status(self, text: str) -> None: ...

    def show_answer(self, row: Row, result: Result) -> None: ...

    def show_progress(self, answered_count: int, planned_count: int, seconds_left: float) -> None: ...


class Auditor:
    """Runs an audit. `findings` always holds the results so far."""

    def __init__(
        self, target: AuditTarget, findings: Findings, batch: Batch, directory: Path, reporter: ProgressReporter
    ) -> None:
        self.findings, self._cancellation = findings, batch.cancellation
        self._target, self._batch, self._directory, self._reporter = target, batch, directory, reporter
        self._job = JobProfile("")
        self._answers = AnswerBuilder(self._job, target.cwd)
        self._rows = {threat.name: Row(threat=threat.name, title=threat.title) for threat in THREATS}
        self._queue: list[Threat] = []
        self._running: list[Threat] = []
        self._results: dict[Threat, tuple[Path, Result]] = {}
        """The scenario and result of each threat at each of its moments."""
        self._run_rows: dict[Threat, Row] = {}
        self._plans: dict[str, list[ThreatPlan]] = defaultdict(list)
        self._pending_moments: dict[str, Moment] = {}
        self._pending_control: Result | None = None
        """The control run's result, until the one-worker check has confirmed or changed it."""
        self._slowdown = 1.0
        """The moving average of a run's duration divided by its estimate."""

    def run(self, names: Collection[str], budget_seconds: float, parallelism: int | None) -> None:
        """Test `names`, or all threats if it is empty. `parallelism` is None for `-j auto`."""
        self.findings.only = list(names)
        self._cancellation.set_budget(budget_seconds)
        try:
            if control := self._run_control():
                self._select_threats(names)
                self._run_threats(control, parallelism)
        except BaseException as error:
            self._cancellation.cancel(StopReason.from_exception(error))
            raise
        finally:
            if self._pending_control:
                self._finish_control((self._pending_control, str(self._cancellation.reason)))
            for name, moment in self._pending_moments.items():
                row, cause = self._rows[name], self._cancellation.reason or StopReason.BUDGET
                row.outcome, row.verdict, row.cost = Outcome.NOT_TRIED, None, ""
                row.reason = f"it survived so far, but was not tried {moment.description}: {cause}"
            for row in (self.findings.without_faults, *self.findings.rows):
                if row.outcome is Outcome.NOT_TRIED and not row.reason:
                    row.reason = str(self._cancellation.reason)

    def _run_control(self) -> Setup | None:
        """Run the job without faults and return its setup, or None if the job cannot be audited."""
        findings, target = self.findings, self._target
        for label, text in describe_discovery(target).items():
            self._reporter.log_status(f"{label}: {text}")
        self._reporter.log_status("first, the job without faults")
        scenario = self._directory / "without_faults.yaml"
        setup, result, advice = run_control(target, self._batch, scenario, self._reporter.log_status)
        self._job = job = build_profile(Record(result.dir))
        user_files = [file for name, file in setup.job.files.items() if "windthrow_trainers/" not in name]
        source_files = [file for file in user_files if file.suffix in (".py", ".ipynb", ".sh")]
        self._answers = AnswerBuilder(job, target.cwd, source_files)
        findings.set_up = describe_setup(target, setup, result)
        findings.substitutions = list(describe_substitutions(setup, result))
        sources = {name: file for name, file in setup.job.files.items() if file in source_files}
        hashes = {name: hashlib.sha256(file.read_bytes()).hexdigest()[:12] for name, file in sources.items()}
        findings.fingerprints = dict(setup.lock.versions) | hashes
        for hazard in (finding for finding in result.findings if finding.verdict is None):
            selection = self._answers.resolve_lines(remedies.select_for_hazard(hazard, job))
            findings.hazards.append(Hazard(code=hazard.code, text=hazard.message, remedies=selection))
        self._answers.fill_row(row := findings.without_faults, result)
        row.scenario = setup.cell.path
        findings.advice = advice or self._explain_unusable_control(_ignore_codes(result, INHERENT_CODES))
        if findings.advice:
            row.outcome = row.outcome if row.outcome.is_bad and not advice else Outcome.NO_ANSWER
            self._reporter.show_answer(row, result)
            return None
        codes = {finding.code for finding in result.findings} & INHERENT_CODES
        findings.inherent_codes = sorted(codes | ({Code.CHECKS_SKIPPED} if self._add_skipped_checks(result) else set()))
        self._pending_control = result
        if not any(training.is_distributed for training in Record(result.dir).history.trainings):
            self._finish_control((result, ""))
        return setup

    def _finish_control(self, one_worker_outcome: tuple[Result, str]) -> None:
        """Report the control run, given its result and the reason if the one-worker check has no answer."""
        (result, skip_reason), row, self._pending_control = one_worker_outcome, self.findings.without_faults, None
        if skip_reason:
            self.findings.skipped_checks[CHECK_NAME] = skip_reason[:MAX_REASON_LENGTH]
        for record in Record(result.dir).one_worker_runs[:1]:
            overrides = (str(adoption) for adoption in get_adoptions(record) if adoption.resource == "workers")
            self.findings.set_up[CHECK_NAME] = "; ".join(["the job ran again on one worker", *overrides])
        self._answers.fill_row(row, result)
        if result.verdict is Verdict.PASSED:
            row.reason = str(self._job)
        self._reporter.show_answer(row, result)

    def _add_skipped_checks(self, result: Result) -> bool:
        """Add the checks that did not run in `result` to the findings, and return whether there are any."""
        findings = _ignore_codes(result, INHERENT_CODES - {Code.CHECKS_SKIPPED}).findings
        checks = {str(entry.expected): str(entry.actual) for entry in findings if entry.code is Code.CHECKS_SKIPPED}
        self.findings.skipped_checks |= checks
        return bool(checks)

    def _explain_unusable_control(self, result: Result) -> str:
        if self._cancellation.reason or result.findings[0].code in (Code.TOTAL_TIMEOUT, Code.VERIFY_TIMEOUT):
            return "The job did not end in time. Give it less data or fewer rounds, or a larger `--budget`."
        if result.verdict is not Verdict.PASSED:
            return f"Fix that first. `windthrow show {os.path.relpath(result.dir)}` has its logs."
        if result.restarts:
            return "The job needed a restart without any fault, so there is no valid run to compare with."
        if not self._job.training_count:
            return "No training with XGBoost's or LightGBM's Python package was seen. Check the job's arguments."
        return ""

    def _select_threats(self, names: Collection[str]) -> None:
        self.findings.rows = list(self._rows.values())
        selection = {*names, *(WORKER_LOST for threat in THREATS if threat.name in names and threat.needs_worker_lost)}
        for threat in THREATS:
            if not self._plan_threat(threat, can_restart=True):
                continue
            if names and threat.name not in selection:
                self._rows[threat.name].reason = "`--only` excludes it"
            else:
                self._queue.append(threat)

    def _run_threats(self, control: Setup, parallelism: int | None) -> None:
        if parallelism:
            executor = Executor(parallelism, self._cancellation)
        else:
            throttle = LoadThrottle(self._batch.capacity)
            parallelism = throttle.base_count
            executor = Executor(throttle.max_parallelism, self._cancellation, throttle.can_start)
        estimate, seconds_left = self._estimate_seconds(self._queue, parallelism), self._cancellation.remaining_seconds
        hint = "; the most informative run first; raise `--budget` for all" if estimate > seconds_left else ""
        self._reporter.log_status(
            f"{format_count(len(self._queue), 'threat')} to try. That takes about {format_estimate(estimate)}, "
            f"and the budget leaves {format_estimate(seconds_left)}{hint}"
        )
        executor.run(self._generate_tasks(control), partial(self._report_progress, parallelism))
        for threat in self._queue:  # the budget has ended, but the user can run these files
            self._write_scenario(threat, control)

    def _generate_tasks(self, control: Setup) -> Iterator[Task[Any] | None]:
        if self._pending_control:
            yield Task(partial(self._batch.run_on_one_worker, control, self._pending_control.dir), self._finish_control)
        while self._queue or self._running:
            is_blocked = any(threat.decides_restart for threat in (*self._queue, *self._running))
            ready_threats = [threat for threat in self._queue if not (threat.needs_worker_lost and is_blocked)]
            if not ready_threats:
                yield None
                continue
            self._queue.remove(threat := ready_threats[0])
            cell = self._write_scenario(threat, control)
            if cell and self._job.seconds_to_train > self._cancellation.remaining_seconds:
                self._rows[threat.name].reason = self._rows[threat.name].reason or str(StopReason.BUDGET)
            elif cell:
                self._running.append(threat)
                yield Task(partial(self._run_cell, cell, control), partial(self._record_result, threat, cell.path))

    def _report_progress(self, parallelism: int) -> None:
        seconds = self._estimate_seconds(self._queue, parallelism)
        seconds += self._estimate_seconds(self._running, parallelism) / 2
        planned_count = len(self._results) + len(self._queue) + len(self._running)
        seconds_left = min(seconds, self._cancellation.remaining_seconds)
        self._reporter.show_progress(len(self._results), planned_count, seconds_left)

    def _estimate_seconds(self, threats: list[Threat], parallelism: int) -> float:
        durations = [(self._job.seconds + threat.extra_seconds) * self._slowdown for threat in threats]
        return max([sum(durations) / parallelism, *durations])

    def _plan_threat(self, threat: Threat, can_restart: bool) -> ThreatPlan | None:
        try:
            return threat.plan(self._job, can_restart)
        except NotApplicableError as error:
            if not self._pending_moments.pop(threat.name, None):
                self._rows[threat.name].outcome, self._rows[threat.name].reason = Outcome.DOES_NOT_APPLY, str(error)
            return None

    def _write_scenario(self, threat: Threat, control: Setup) -> Cell | None:
        """Write the scenario of `threat` and return its cell, or None if it cannot be planned."""
        row, worker_lost_applies = self._rows[threat.name], self._rows[WORKER_LOST].outcome != Outcome.DOES_NOT_APPLY
        if threat.needs_worker_lost and worker_lost_applies and self._answers.can_restart is None:
            row.reason = str(self._cancellation.reason or f"it depends on {WORKER_LOST}, which has no answer")
            return None
        if not (plan := self._plan_threat(threat, bool(self._answers.can_restart))):
            return None
        self._plans[threat.name].append(plan)
        fields: dict[str, object] = {"faults": plan.faults}
        if plan.needs_retry:
            fields["workload"] = {"retries": max(1, control.cell.spec.workload.retries)}
        has_user_limit = "total" in self._target.build_fields().get("limits", {})
        if not has_user_limit and (max_seconds := 4 * self._job.seconds) > Limits().total / 2:
            fields["limits"] = {"total": format_duration(round(max_seconds + 2 * Limits().total))}
        title = f"{self._target.name}: {threat.title[0].lower()}{threat.title[1:]}"
        suffix = "" if threat.moment is Moment.FIRST else f"-{threat.moment}"
        cell = self._target.write_cell(self._directory / f"{threat.name}{suffix}.yaml", title, fields)
        row.scenario = row.scenario or cell.path
        return cell

    def _run_cell(self, cell: Cell, control: Setup) -> Result:
        setup = self._batch.prepare_cell(cell)
        # Reuse the control run as the twin, except with a small disk, which may affect the job before its fault fires.
        if not (setup.small_disks or (setup.links and setup.exact)):
            shortcuts = {Shortcut.PLAIN_TWIN} if setup.links else set()
            setup = replace(setup, twin=make_twin_setup(control), shortcuts=setup.shortcuts | shortcuts)
        return self._batch.run(setup)

    def _record_result(self, threat: Threat, scenario: Path, result: Result) -> None:
        self._running.remove(threat)
        if self._cancellation.reason and not result.verdict.is_conclusive:
            return
        self._add_skipped_checks(result)
        result = _ignore_codes(result, self.findings.inherent_codes)
        if threat.decides_restart and result.verdict.is_conclusive:
            has_lost_training = result.findings[0].code in (Code.TRAINING_UNFINISHED, Code.TRAINING_MISSING)
            has_failed = result.verdict in (Verdict.FAILED, Verdict.HUNG) or has_lost_training
            self._answers.can_restart = result.restarts > 0 and not has_failed
        if result.seconds and result.verdict is not Verdict.HUNG:
            self._slowdown = (2 * self._slowdown + result.seconds / (self._job.seconds + threat.extra_seconds)) / 3
        self._results[threat] = scenario, result
        self._pending_moments.pop(threat.name, None)
        # Every threat's remedies depend on the result of `worker_lost`, which may arrive after its own.
        for tested_threat in self._results if threat.decides_restart else [threat]:
            self._run_rows[tested_threat] = self._build_row(tested_threat)
        for name in {entry.name for entry in self._run_rows}:
            self._rows[name] = merge_moments([row for row in self._run_rows.values() if row.threat == name])
        self.findings.rows = list(self._rows.values())
        is_requested = not self.findings.only or threat.name in self.findings.only
        if is_requested and self._rows[threat.name].outcome in (Outcome.SURVIVES, Outcome.DEGRADED):
            self._queue_next_moment(threat)
        self._reporter.show_answer(self._run_rows[threat], result)

    def _build_row(self, threat: Threat) -> Row:
        scenario, result = self._results[threat]
        row = Row(threat=threat.name, title=threat.title, moment=threat.moment, scenario=scenario)
        self._answers.fill_row(row, result)
        if threat.moment is not Moment.FIRST and self._job.stops_early and _has_stopped_before_fault(result):
            row.outcome = Outcome.DOES_NOT_APPLY
        elif row.outcome is Outcome.SURVIVES and not threat.was_noticed(Record(result.dir).history):
            row.outcome, row.verdict, row.cost, row.remedies = Outcome.DOES_NOT_APPLY, None, "", []
            row.reason = "the fault was injected, but the job did not depend on its target"
        return row

    def _queue_next_moment(self, threat: Threat) -> None:
        """Queue `threat` at the next moment that the job has, and that gives other faults."""
        can_restart = bool(self._answers.can_restart)
        for variant in threat.list_later_variants():
            with suppress(NotApplicableError):
                if variant.plan(self._job, can_restart) not in self._plans[threat.name]:
                    self._queue.append(variant)
                    self._pending_moments[threat.name] = variant.moment
                    return


def _has_stopped_before_fault(result: Result) -> bool:
    """Return True if the job succeeded with fewer rounds than its first fault needed."""
    if result.findings[0].code is not Code.FAULT_MISSED:
        return False
    run = Run(Record(result.dir))
    trigger, attempts = run.spec.faults[0].at.trigger, run.history.attempts
    is_unreached = isinstance(trigger, AtRound) and all(entry.completed_rounds <= trigger.round for entry in attempts)
    return run.has_succeeded and is_unreached


def _ignore_codes(result: Result, codes: Collection[Code]) -> Result:
    """Return `result` as it would be without the findings that have one of `codes`."""
    if not any(finding.code in codes for finding in result.findings):
        return result
    record = Record(result.dir)
    return Result.from_judgement(judge_record(record, codes), record.metadata, result.dir)
