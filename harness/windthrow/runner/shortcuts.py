"""Selects a run's shortcuts. Each is disabled if the job or a fault could observe it."""

import os
from collections.abc import Iterator, Mapping
from enum import StrEnum

from windthrow.cluster.plan import ClusterSpec
from windthrow.engines import ENGINES
from windthrow.faults.base import Trait
from windthrow.job.assembly import Job
from windthrow.job.time_usage import may_depend_on_time
from windthrow.scenario.spec import Spec

_TRAINERS_WITH_WAITS = {"xgboost-ray", "lightgbm-ray"}
_NODES_PER_CPU, _MAX_LOAD_FACTOR = 4, 4


class Shortcut(StrEnum):
    FORK = "fork"
    """The engine's own Python processes are forked from one that has imported their dependencies. Workers are not."""
    SKIP_WAITS = "skip_waits"
    """xgboost_ray's and lightgbm_ray's waits before a restart end once the cluster is idle. A job's sleeps never do."""
    LOOK_LESS_OFTEN = "look_less_often"
    """On an overloaded machine the agents poll less often, to leave CPU time for the job."""
    START_EARLY = "start_early"
    """The cluster started while earlier runs still held all the slots. Set by `Batch`."""
    PLAIN_TWIN = "plain_twin"
    """The twin is an audit's first run, which did not use this run's proxies. Set by the audit."""


def get_load_factor(cluster_spec: ClusterSpec) -> float:
    """Return the factor by which polling intervals may be lengthened."""
    return min(max(len(cluster_spec.node_names) / _NODES_PER_CPU / (os.cpu_count() or 1), 1), _MAX_LOAD_FACTOR)


def select_shortcuts(spec: Spec, job: Job, versions: Mapping[str, str]) -> Iterator[Shortcut]:
    if get_load_factor(spec.full_cluster) > 1:
        yield Shortcut.LOOK_LESS_OFTEN
    if spec.cluster.operator:
        return  # the operator generates the commands that start Ray
    # Forks share memory, so they would reach a limit later. And a worker that exceeds its limit dies at any time.
    if spec.cluster.memory or spec.needs.memory or not ENGINES[spec.cluster.engine].can_fork(versions):
        return
    if not _can_observe_forks(spec):
        yield Shortcut.FORK
    # An ungated fault may fire during the wait, and one that is detected late may leave an engine timeout running.
    is_untimed = all(
        Trait.DETECTED_IMMEDIATELY in fault.traits and fault.at.trigger.get_gates().kinds for fault in spec.faults
    )
    may_wait = spec.faults and not _TRAINERS_WITH_WAITS.isdisjoint(versions)
    if may_wait and is_untimed and not may_depend_on_time(spec.workload, job):
        yield Shortcut.SKIP_WAITS


def _can_observe_forks(spec: Spec) -> bool:
    """Forks start sooner, which shifts the job relative to anything that is time-based."""
    is_timed = any(fault.at.trigger.is_time_based or fault.duration for fault in spec.faults)
    traits = {*fault.traits for fault in spec.faults}
    return bool(spec.expect.max_recovery or is_timed or traits & {Trait.TARGETS_S3, Trait.REACHES_ANY_PROCESS})
