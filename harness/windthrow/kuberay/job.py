"""Assembles the job of a scenario with `cluster.operator`."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from windthrow.cluster.backends.base import NodeProvider
from windthrow.cluster.cluster import Cluster
from windthrow.cluster.plan import ClusterPlan, ClusterSpec
from windthrow.common.values import resolve_path, to_argv
from windthrow.engines.ray import Ray
from windthrow.job import launchers
from windthrow.job.assembly import Job, assemble_job
from windthrow.job.spec import Workload
from windthrow.kuberay import manifest
from windthrow.kuberay.adaptation import Adaptation, build_default_rayjob
from windthrow.kuberay.rayjob import RayJob
from windthrow.node import layout
from windthrow.node.protocol.message import Event
lazy from windthrow.kuberay.cluster import KubeRayCluster  # the Kubernetes client is slow to import


@dataclass(frozen=True, kw_only=True)
class KubeRayJob(Job):
    rayjob: RayJob

    def create_cluster(self, provider: NodeProvider, plan: ClusterPlan, report: Callable[[Event], None]) -> Cluster:
        return KubeRayCluster(provider, plan, report, self.rayjob)

    def disable_retries(self) -> Self:
        return replace(self, rayjob=replace(self.rayjob, settings={**self.rayjob.settings, "backoffLimit": 0}))


def assemble_rayjob(workload: Workload, spec: ClusterSpec, directory: Path) -> KubeRayJob:
    rayjob, changes, shares = build_default_rayjob(spec, workload.retries), [], {}
    if workload.rayjob:
        ray_manifest = manifest.read_manifest(resolve_path(directory, workload.rayjob))
        adaptation = Adaptation(ray_manifest, spec, workload, directory)
        rayjob, changes, shares = adaptation.job, adaptation.list_changes(), adaptation.shares
        workload = _add_manifest_files(workload, adaptation, directory)
    job = assemble_job(workload, spec.model_copy(update={"dashboard": False, "operator": None}), directory, shares)
    job = replace(job, manifest_changes=changes, dashboard=Ray.dashboard)
    if workload.is_entrypoint:
        job = replace(job, command=to_argv(rayjob.settings["entrypoint"]))
    else:
        entrypoint = f"{layout.PYTHON} -I -S {layout.SCRIPTS}/run_job_command.py"
        rayjob = replace(rayjob, settings={**rayjob.settings, "entrypoint": entrypoint})
        job = replace(job, environment={**job.environment, layout.JOB_COMMAND_ENV: json.dumps(job.command)})
    return KubeRayJob(**vars(job), rayjob=rayjob)


def _add_manifest_files(workload: Workload, adaptation: Adaptation, directory: Path) -> Workload:
    """Add only files inside `directory`, since the manifest may be untrusted."""
    entrypoint = adaptation.job.settings["entrypoint"]
    referenced_files = launchers.find_code_files(to_argv(entrypoint), directory) if workload.is_entrypoint else []
    paths = [path for path in (*referenced_files, *adaptation.files) if path.is_relative_to(directory)]
    files = [os.path.relpath(path, directory) for path in paths]
    return workload.model_copy(update={"files": [*workload.files, str(workload.rayjob), *files]})
