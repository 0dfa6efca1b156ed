"""An audit's control run: runs the job without faults, fixing its setup until it succeeds or needs the user."""

import math
import os
import shlex
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from windthrow.checker import Result
from windthrow.checker.analysis import capacity, obstacles
from windthrow.checker.analysis.obstacles import Obstacle
from windthrow.checker.checks.diagnosis import find_memory_kill
from windthrow.common import cache
from windthrow.common.values import format_duration, format_estimate, format_percent
from windthrow.common.versions import get_version
from windthrow.engines import ENGINES
from windthrow.node.protocol.message import Event, decode_message, encode_message
from windthrow.node.protocol.reports import ClusterRequest, ResourceRequest, TrainerCalled
from windthrow.record.reader import Record
from windthrow.runner.batch import Batch
from windthrow.runner.setup import Setup
from windthrow.scenario.spec import Spec, Verdict
from windthrow.stacks import resolve_stack
from windthrow.stacks.sources import PYPI_NAMES
from windthrow.tools.audit.control_monitor import RUNS_PER_AUDIT, ControlMonitor
from windthrow.tools.audit.learned_setup import load_learned_setup
from windthrow.tools.audit.target import AuditTarget, uses_logical_gpus
from windthrow.tools.discovery.paths import OUTPUT_NAME

_MAX_ATTEMPTS = 8


def run_control(target: AuditTarget, batch: Batch, file: Path, log: Callable[[str], None]) -> tuple[Setup, Result, str]:
    """Return the last run, with advice if the setup or the budget, rather than the job, caused its verdict."""
    _add_missing_packages(target, batch, file, log)
    learned = load_learned_setup(learned_file := batch.results_root / f"learned-{target.key}.json")
    learned.obstacles = _fix_obstacles(target, learned.obstacles, lambda text: log(f"from an earlier audit: {text}"))
    inputs = [*target.discovered.code.sources, *target.discovered.storage.settings_files] if target.discovered else []
    code_hash = cache.hash_contents((str(path), path) for path in inputs)
    if requests := list(map(decode_message, learned.requests.get(code_hash, ()))):
        _update_fields(target, _plan_changes(target, target.write_cell(file, target.name, {}).spec, requests, ()))
    for attempts_left in reversed(range(_MAX_ATTEMPTS)):
        timeout = format_duration(max(round(batch.cancellation.remaining_seconds), 1))
        limits = {"total": timeout} | target.build_fields().get("limits", {})
        setup = batch.prepare_cell(target.write_cell(file, f"{target.name}, without faults", {"limits": limits}))
        spec = setup.cell.spec
        plan_changes = partial(_plan_changes, target, spec, requests)
        can_sample = bool(target.can_sample and attempts_left and not spec.workload.sample)
        monitor = ControlMonitor(plan_changes if attempts_left else lambda _: None, can_sample, batch.cancellation)
        result = batch.run_as_twin(setup, monitor.on_event, monitor.cancellation)
        record = Record(result.dir)
        events = [*record.history.get_events(ResourceRequest), *record.history.get_events(ClusterRequest)]
        if batch.cancellation.reason or not attempts_left:
            break
        if changes := plan_changes(events):
            _update_fields(target, changes)
            text = ", ".join(f"{key}: {value}" for section in changes.values() for key, value in section.items())
            log(f"the job requests another cluster (see {os.path.relpath(result.dir)}), so it gets {text}")
            requests = [*requests, *events]
            learned.requests = {code_hash: list(map(encode_message, requests))}
        elif monitor.sample:
            _update_fields(target, {"workload": {"sample": (share := format_percent(monitor.sample))}})
            duration = format_estimate(monitor.projected_seconds)
            log(f"one run would take {duration}, so each fit trains on {share} of its rows; `--full` prevents that")
        elif fixed := _fix_obstacles(target, _list_obstacles(record), log):
            learned.obstacles = [*(obstacle for obstacle in learned.obstacles if obstacle not in fixed), *fixed]
            shutil.rmtree(result.dir)  # its failure is not the job's
        else:
            break
        if target.discovered:
            learned.save(learned_file)
    return setup, result, _build_advice(target, result, spec, monitor.projected_seconds)


def _plan_changes(
    target: AuditTarget, spec: Spec, earlier_events: Sequence[Event], new_events: Sequence[Event]
) -> dict[str, dict[str, Any]]:
    """Return the scenario keys that give the job the resources and settings that it has requested in any run."""
    events = [*earlier_events, *new_events]
    if spec.workload.rayjob:
        return {}
    requests = [event for event in events if isinstance(event, ResourceRequest)]
    settings = [event for event in events if isinstance(event, ClusterRequest) and target.discovered]
    cluster = capacity.apply_settings(settings, spec.cluster, target.is_resizable)
    cluster = (capacity.find_sufficient_cluster if target.is_resizable else capacity.add_resources)(requests, cluster)
    variables = {name: value for entry in settings for name, value in entry.variables if name not in spec.workload.env}
    changes = {
        "cluster": {key: value for key, value in cluster if value != getattr(spec.cluster, key)},
        "workload": {"env": variables} if variables else {},
    }
    return {section: fields for section, fields in changes.items() if fields}


def _update_fields(target: AuditTarget, changes: dict[str, dict[str, Any]]) -> None:
    for section, fields in changes.items():
        for key, value in fields.items():
            existing = target.user_fields[section].get(key, {})
            target.user_fields[section][key] = existing | value if isinstance(value, dict) else value


def _list_obstacles(record: Record) -> list[Obstacle]:
    """A missing checkpoint that did not end the job is omitted: the host's copy would make the job resume."""
    logged = (entry for entry in obstacles.list_logged_obstacles(record) if not OUTPUT_NAME.search(entry.subject))
    return [*filter(None, [obstacles.find_obstacle(record)]), *obstacles.list_rejected_writes(record), *logged]


def _fix_obstacles(target: AuditTarget, candidates: list[Obstacle], log: Callable[[str], None]) -> list[Obstacle]:
    """Return those of `candidates` that were fixed."""
    changes = {obstacle: target.fix_obstacle(obstacle) for obstacle in dict.fromkeys(candidates)}
    for change in filter(None, changes.values()):
        log(change)
    return [obstacle for obstacle, change in changes.items() if change]


def _build_advice(target: AuditTarget, result: Result, spec: Spec, projected_seconds: float) -> str:
    if projected_seconds:
        budget = f"--budget {math.ceil(projected_seconds * RUNS_PER_AUDIT / 3600)}h"
        duration = format_estimate(projected_seconds)
        return f"The job would take {duration}. Give it less data or fewer rounds, or allow `{budget}`."
    record, cluster = Record(result.dir), spec.cluster
    requests = record.history.get_events(ResourceRequest)
    rejected_writes = obstacles.list_rejected_writes(record) if result.verdict is not Verdict.PASSED else []
    if obstacle := obstacles.find_obstacle(record) or next(iter(rejected_writes), None):
        if denial := target.get_denial(obstacle):
            fix = f"Add `--mount {shlex.quote(obstacle.subject)}` to give it to the job"
            if denial.is_special_file:
                fix = "Have it read a file with a sample of the data"
            return f"The job needs {obstacle.subject}, which is withheld: {denial.reason}. {fix}."
        return obstacle.suggest_option() if target.discovered else f"{str(obstacle)[0].upper()}{str(obstacle)[1:]}."
    if spec.workload.sample and result.verdict in (Verdict.FAILED, Verdict.HUNG):
        return "The sample of its rows may be why the job did not finish. Add `--full`, and a larger `--budget`."
    if record.history.attempts:
        return ""
    if not all(capacity.can_schedule(request, cluster) for request in requests):
        required = capacity.find_sufficient_cluster(requests, cluster)
        return f"The cluster is too small for the job. Add `--workers {required.workers} --cpus {required.cpus}`."
    if result.verdict not in (Verdict.FAILED, Verdict.HUNG):
        return ""
    has_reached_trainer = record.history.get_first(TrainerCalled) and not obstacles.may_be_version_error(record)
    substitute = "directories for buckets" if any(not bucket.is_s3 for bucket in spec.workload.buckets) else ""
    substitute = "logical GPUs" if uses_logical_gpus(spec, result) else substitute
    if result.verdict is Verdict.FAILED and (
        (has_reached_trainer and not substitute) or (cluster.memory_limit and find_memory_kill(record, math.inf))
    ):
        return ""
    # The likely cause of an earlier failure is a difference from production.
    advice = f"It stopped before training. `windthrow show {os.path.relpath(result.dir)}` has its logs."
    if result.verdict is Verdict.HUNG:
        return f"{advice} If it waits for a larger cluster, add `--workers` or `--cpus`."
    if has_reached_trainer:
        return f"{advice} The cause may be in the job, or in windthrow's {substitute}."
    is_guess = target.discovered and isinstance(target.discovered.stack.value, str)
    if is_guess and "stack" not in target.user_fields and obstacles.may_be_version_error(record):
        return f"{advice} Its versions are a guess: set them with `--stack` or `--with`."
    return advice


def _add_missing_packages(target: AuditTarget, batch: Batch, file: Path, log: Callable[[str], None]) -> None:
    """Add the engine, which a platform often provides, and any imported package that a shipped stack lacks."""
    if not target.discovered:
        return
    cell, engine = target.write_cell(file, target.name, {}), ENGINES[target.discovered.engine].package
    spec = cell.spec.effective_stack
    versions = resolve_stack(spec, cell.directory, cell.overlays, batch.get_architecture(), log).versions
    imported_names = sorted(PYPI_NAMES[name] for name in target.discovered.code.external_imports & PYPI_NAMES.keys())
    names = [name for name in imported_names if isinstance(spec, str) and not get_version(versions, name)]
    if names := names if engine in versions else [*names, engine]:
        target.user_fields["packages"] = dict.fromkeys(names, "latest") | target.user_fields.get("packages", {})
        log(f"the stack lacks {', '.join(names)}, so the newest release is added")
