"""Resolves what a cell needs before a node starts: its stack, its files and its twin's cache key."""

import datetime
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache as memoize
from functools import partial
from pathlib import Path

import windthrow
from windthrow import stacks
from windthrow.cluster import backends
from windthrow.cluster.plan import ClusterPlan, Link
from windthrow.common import cache, source_files
from windthrow.common.errors import InputError
from windthrow.common.programs import moto
from windthrow.common.redaction import settings_files, values
from windthrow.engines import ENGINES
from windthrow.engines.services import S3
from windthrow.engines.services.s3 import S3Server
from windthrow.job.assembly import Job, check_stack, list_missing_tools
from windthrow.node import layout
from windthrow.node.protocol.requests import ConfigureJob
from windthrow.node.secrecy import KnownSecrets
from windthrow.record import files
from windthrow.record.reader import TWIN
from windthrow.record.writer import Writer
from windthrow.runner import capacity, scheduler, shortcuts
from windthrow.runner.recorded_lock import restore_lock
from windthrow.runner.shortcuts import Shortcut
from windthrow.scenario.cells import Cell
from windthrow.scenario.spec import Expect, Spec
from windthrow.stacks.lock import get_platform_options


@dataclass(frozen=True)
class Setup:
    cell: Cell
    backend: str
    lock: stacks.Lock
    job: Job
    links: frozenset[Link]
    twin: Setup | None = None
    small_disks: Mapping[str, int] = field(default_factory=dict)
    shortcuts: frozenset[Shortcut] = frozenset()
    exact: bool = False
    """The user disabled shortcuts."""
    batch_id: str = ""
    """Shared by all runs of one command."""
    secrets: Sequence[str] = field(default=(), repr=False)
    """The values to keep out of the record, besides those of `env_from_host`."""

    def build_cluster_plan(self) -> ClusterPlan:
        cluster_spec, job = self.cell.spec.full_cluster, self.job
        buckets = [bucket.name for bucket in self.cell.spec.workload.buckets if bucket.is_s3]
        storage = [S3Server(buckets, job.objects)] if S3 in cluster_spec.service_names else []
        probe_variables = {layout.SKIP_WAITS_ENV: "1"} if Shortcut.SKIP_WAITS in self.shortcuts else {}
        probe_variables |= {layout.SAMPLE_ENV: str(sample)} if (sample := self.cell.spec.workload.sample) else {}
        polls_less_often = Shortcut.LOOK_LESS_OFTEN in self.shortcuts
        return ClusterPlan(
            spec=cluster_spec,
            services=[*storage, ENGINES[cluster_spec.engine]],
            versions=self.lock.versions,
            files=job.files,
            databases=job.databases,
            working_directory=job.working_directory,
            environment={**job.environment, **job.resolve_python_path(), **job.secrets, **probe_variables},
            secrets=[*job.secrets.values(), *self.secrets],
            links=self.links,
            small_disks=self.small_disks,
            directories=job.directories,
            has_dashboard=bool(job.dashboard),
            uses_fork_server=Shortcut.FORK in self.shortcuts,
            oversubscription=shortcuts.get_load_factor(cluster_spec) if polls_less_often else 1,
        )

    def resolve_mounts(self, log_status: Callable[[str], None]) -> dict[str, Path]:
        """Return the job's mounts and the S3 server's packages, which are downloaded on first use."""
        mounts = dict(self.job.mounts)
        if S3 in self.cell.spec.services:
            options = get_platform_options(self.lock.python, self.lock.architecture)
            mounts[layout.S3_SERVER] = moto.install_moto(options, log_status)
        return mounts

    def build_job_config(self) -> ConfigureJob:
        spec = self.cell.spec
        gates, texts = scheduler.get_gates_and_texts(spec.faults)
        metric = [spec.workload.quality.pattern] if spec.workload.quality else []
        patterns = [*map(re.escape, [*spec.expect.contains, *texts]), *spec.expect.matches, *metric]
        return ConfigureJob(gates, texts, patterns, allows_full_disks=bool(spec.small_disks))

    def open_record(self, path: Path) -> Writer:
        cell, spec = self.cell, self.cell.spec
        metadata = {
            "windthrow": windthrow.__version__,
            "scenario": cell.scenario,
            "case": cell.case,
            "axes": dict(cell.axes),
            "cell": cell.id,
            "title": spec.title,
            "file": str(cell.path),
            "backend": self.backend,
            "stack": spec.stack_name,
            "overlays": list(cell.extra_overlays),
            "python": self.lock.python,
            "packages": self.lock.versions,
            "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
            "batch": self.batch_id,
            "exact": self.exact,
            "shortcuts": sorted(self.shortcuts),
            "has_twin": self.twin is not None,
            "runs_more_twins": self.twin is not None,
            "requires_fresh_twins": self.twin is not None,
            "manifest_changes": list(self.job.manifest_changes),
        }
        redact = partial(values.redact_value, secrets=KnownSecrets(self.secrets))
        metadata |= {key: redact(metadata[key]) for key in ("title", "overlays", "packages")}
        writer = Writer(path, metadata, values.map_scenario(spec.to_config(), redact))
        writer.append_text("stack.lock", re.sub(r"\S+://\S+", lambda url: redact(url[0]), self.lock.text))
        files.copy_job_files(self.job, writer, self.secrets)
        return writer

    def compute_key(self) -> str:
        """Hash everything that can change the result of a twin. Only a slowed twin has a fault."""
        spec = self.cell.spec
        location = self.backend, os.environ.get(backends.CONTEXT_VARIABLE)
        parts: list[object] = [hash_package(Path(windthrow.__file__).parent), location, self.lock.key, spec.services]
        parts += sorted(self.small_disks.items()), spec.cluster.model_dump(mode="json")
        parts += spec.workload.model_dump(mode="json"), sorted(self.links), sorted(self.shortcuts)
        return cache.make_key(*parts, self.job.compute_fingerprint(), *map(str, spec.faults))


@memoize
def hash_package(directory: Path) -> str:
    """Hash every file of the package in `directory`, so that no list of the modules that affect a twin can go stale."""
    root = directory.resolve(strict=True)
    return cache.hash_contents((str(path.relative_to(root)), path) for path in source_files.list_files(root))


def choose_backend(cells: Sequence[Cell], requested: str | None) -> str:
    """Return the `requested` backend. The default is `kind` if all `cells` need the operator."""
    needs_operator = cells and all(cell.spec.cluster.operator for cell in cells)
    return backends.select_backend(requested or ("kind" if needs_operator else None))


def get_unsupported_reason(backend: str, cell: Cell) -> str | None:
    for feature in cell.spec.abilities - backends.get_backend(backend).FEATURES:
        return f"the {backend} backend does not support {feature.value}; use `--backend kind`"
    return None


def prepare_cell(
    cell: Cell,
    backend: str,
    log_status: Callable[[str], None],
    refresh: bool = False,
    wheels_only: bool = False,
    exact: bool = False,
) -> Setup:
    """Resolve `cell`. Raise InputError, or its subclass `stacks.ResolutionError`, if it cannot run."""
    spec = cell.spec
    if reason := get_unsupported_reason(backend, cell):
        raise InputError(f"{cell.path}: {cell.name}: {reason}")
    capacity.Capacity(backend).require_memory(spec.needs.memory, cell.id)
    job = cell.assemble_job()
    architecture = backends.get_backend(backend).get_architecture()

    def resolve_stack(*extra_overlays: str) -> stacks.Lock:
        overlays = [*cell.overlays, *extra_overlays]
        return stacks.resolve_stack(
            spec.effective_stack, cell.directory, overlays, architecture, log_status, refresh, wheels_only
        )

    try:
        lock = resolve_stack()
        if tools := list_missing_tools(job, lock.versions):
            lock = resolve_stack(*tools)
        if cell.lock_record:
            lock = restore_lock(cell.lock_record, lock, log_status)
        check_stack(spec.workload, spec.cluster, lock.versions)
        for fault in spec.faults:
            if stack_error := fault.get_unsupported_reason(spec.cluster, lock.versions):
                raise stacks.ResolutionError(stack_error)
    except InputError as error:
        raise type(error)(f"{cell.path}: the stack of {cell.name}: {error}") from error
    enabled = frozenset(() if exact else shortcuts.select_shortcuts(spec, job, lock.versions))
    setup = Setup(cell, backend, lock, job, spec.links, small_disks=spec.small_disks, shortcuts=enabled, exact=exact)
    setup = replace(setup, secrets=find_secrets(cell, job))
    if spec.faults:
        return replace(setup, twin=make_twin_setup(setup))
    if cell.reference:
        reference_cell = replace(cell.reference, lock_record=cell.lock_record and cell.lock_record / TWIN)
        reference = prepare_cell(reference_cell, backend, log_status, False, wheels_only, exact)
        return replace(setup, twin=make_twin_setup(reference, spec))
    return setup


def find_secrets(cell: Cell, job: Job) -> list[str]:
    """Return the secrets in the scenario, in the URLs of `--with`, and in the settings files that the nodes get."""
    copied_files = settings_files.list_settings_files(cell.directory, job.files.values())
    file_secrets = settings_files.find_in_paths([*job.mounts.values(), *copied_files])
    return [
        *values.find_in_scenario(cell.spec.to_config(), cell.directory),
        *values.find_in_arguments([overlay for overlay in cell.extra_overlays if "://" in overlay]),
        *values.exclude_paths(file_secrets, cell.directory),
    ]


def make_twin_setup(setup: Setup, run_spec: Spec | None = None) -> Setup:
    """Return `setup` without faults, but with its proxies and disks. A reference uses the metric of `run_spec`.

    Retries are disabled, because a job that fails without faults is not a valid baseline.
    """
    spec = setup.cell.spec
    workload = spec.workload.model_copy(update={"metric": run_spec.workload.quality}) if run_spec else spec.workload
    workload = workload.model_copy(update={"retries": 0}) if workload.retries else workload
    twin_spec = spec.model_copy(update={"faults": [], "expect": Expect(), "reference": None, "workload": workload})
    cell = replace(setup.cell, spec=twin_spec, reference=None)
    job = setup.job.disable_retries()
    return replace(setup, cell=cell, job=job, twin=None, shortcuts=setup.shortcuts - {Shortcut.SKIP_WAITS})
