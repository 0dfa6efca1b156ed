"""The job under audit, as a scenario without faults. It is mutable until the control run succeeds."""

import copy
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from windthrow.checker import Result
from windthrow.checker.analysis.obstacles import Obstacle
from windthrow.checker.remarks import list_unapplied_settings
from windthrow.common import cache
from windthrow.common.errors import InputError
from windthrow.common.redaction.values import redact_arguments
from windthrow.common.values import format_count, format_percent, format_unknown, resolve_path
from windthrow.engines import ENGINES, TRAINERS
from windthrow.engines.services.s3 import is_bucket_name
from windthrow.job import node_paths
from windthrow.job.buckets import normalize_name
from windthrow.record.reader import Record
from windthrow.runner.setup import Setup
from windthrow.scenario import catalogue, cells, overrides, saving
from windthrow.scenario.cells import Cell
from windthrow.scenario.spec import Spec
from windthrow.stacks.spec import check_shipped_name
from windthrow.tools.discovery import access, stack
from windthrow.tools.discovery.job import DiscoveredJob
from windthrow.tools.discovery.storage import try_check_path
from windthrow.tools.report.grid import format_versions
from windthrow.tools.report.text import format_names


@dataclass(frozen=True)
class Options:
    stack: str | None = None
    packages: Sequence[str] = ()
    engine: str | None = None
    workers: int | None = None
    cpus: int | None = None
    mounts: Sequence[str] = ()
    shared: Sequence[str] = ()
    local: Sequence[str] = ()
    buckets: Sequence[str] = ()
    variables: Sequence[str] = ()
    case: str | None = None
    ignore: Sequence[str] = ()


@dataclass
class AuditTarget:
    name: str
    cwd: Path
    discovered: DiscoveredJob | None
    """None for a scenario, which needs no discovery."""
    user_fields: dict[str, Any] = field(default_factory=dict)
    """Scenario keys that override the discovered ones."""
    overlays: tuple[str, ...] = ()
    is_resizable: bool = False
    can_sample: bool = True
    key: str = ""
    """Identifies a discovered job across audits."""

    def build_fields(self) -> dict[str, Any]:
        fields = self.discovered.build_fields() if self.discovered else {}
        for key, value in copy.deepcopy(self.user_fields).items():
            fields[key] = fields.get(key, {}) | value if key in ("cluster", "workload") else value
        if self.discovered and (variables := self.discovered.build_workload().get("env")):
            fields["workload"]["env"] = variables | fields["workload"]["env"]
        return fields

    def write_cell(self, file: Path, title: str, extra_fields: Mapping[str, Any]) -> Cell:
        """Write the scenario to `file`, with `title` and `extra_fields`, and load it like any other."""
        fields = self.build_fields()
        for key, value in extra_fields.items():
            fields[key] = fields.get(key, {}) | value if isinstance(value, dict) else value
        directory = os.path.relpath(self.cwd.resolve(), file.parent.resolve())
        comment = f"Written by `windthrow audit`.{saving.format_overlay_hint(self.overlays)}"
        saving.save_scenario(file, {"title": title, "folder": directory, **fields}, [comment])
        cell = cells.load_cells(file, cells.Overrides(overlays=self.overlays))[0]
        # The file has variables instead of secrets. Restore their values, which this process still has.
        secret_fields = {key: value for key, value in fields["workload"].items() if key in ("command", "args", "env")}
        workload = cell.spec.workload
        if workload.env_from_host != (host_variables := fields["workload"].get("env_from_host", [])):
            workload = workload.model_copy(update=secret_fields | {"env_from_host": host_variables})
        return replace(cell, spec=cell.spec.model_copy(update={"workload": workload}))

    def get_denial(self, obstacle: Obstacle) -> access.Denial | None:
        if self.discovered and obstacle.kind == "file":
            return self.discovered.storage.get_denial(obstacle.subject)
        return None

    def fix_obstacle(self, obstacle: Obstacle) -> str | None:
        """Try to remove `obstacle`, using only the user's files. Return a description of the change, or None."""
        job, (kind, name) = self.discovered, obstacle
        if not job:
            return None
        is_path = kind in ("file", "read_only") and bool(try_check_path(name))
        if kind == "file" and is_path and job.storage.mount_missing(name):
            return f"the job reads {name}, so the nodes get that"
        # A withheld file outside the project may be an earlier run's output, which needs only its directory.
        denial = self.get_denial(obstacle)
        if denial and not (denial == access.NOT_DATA and resolve_path(self.cwd, name).is_file()):
            return None
        # A file that is missing from a mounted directory is not assumed to be output.
        may_be_written = kind == "read_only" or not job.storage.is_mounted(name)
        if is_path and may_be_written and job.storage.make_writable(name):
            return f"the job writes {name}, so it is made writable on the nodes"
        if kind == "module" and job.add_module(name):
            return f"the job imports {name}, so the nodes get that"
        if kind == "dashboard" and not self.user_fields.setdefault("cluster", {}).get("dashboard"):
            self.user_fields["cluster"]["dashboard"] = True
            return "the job needs Ray's dashboard, so that is started"
        return None


def load_target(entry: str, arguments: Sequence[str], options: Options) -> AuditTarget:
    cwd = Path.cwd()
    if options.engine and options.engine not in ENGINES:
        raise InputError(f"--engine: {format_unknown('engine', options.engine, ENGINES)}")
    is_scenario_file = Path(entry).suffix.lower() in (*catalogue.SUFFIXES, ".json")
    is_user_file = any(map(os.path.exists, (entry, f"{entry}.py")))
    if is_scenario_file or (not is_user_file and (entry in TRAINERS or entry in catalogue.list_scenarios())):
        target = _load_scenario_target(entry, arguments, options.case)
    elif options.case:
        raise InputError(f"--case requires a scenario, got {entry}")
    else:
        job = DiscoveredJob(entry, arguments, cwd, options.engine)
        name = " ".join(redact_arguments([entry, *arguments])) if "command" in job.entry else entry
        target = AuditTarget(name, cwd, job, key=cache.make_key(cwd, redact_arguments([entry, *arguments])))
    _apply_options(options, target)
    if target.discovered:
        target.discovered.check_command_files()
    return target


def _load_scenario_target(job: str, arguments: Sequence[str], case: str | None) -> AuditTarget:
    if job in TRAINERS and job not in catalogue.list_scenarios():
        target = AuditTarget(job, Path.cwd(), None, {"workload": {"trainer": job}})
    else:
        all_cells = cells.load_cells(catalogue.find_scenario(job), check_host=True)
        cell = cells.select_cases(all_cells, [case] if case else [])[0]
        target = AuditTarget(f"{job} --case {case}" if case else job, cell.directory, None, saving.get_job_config(cell))
    if arguments:
        target.user_fields["workload"]["args"] = list(arguments)
    return target


def _apply_options(options: Options, target: AuditTarget) -> None:
    fields, job = target.user_fields, target.discovered
    workload, cluster = fields.setdefault("workload", {}), fields.setdefault("cluster", {})
    parsed = overrides.parse_overrides(None, options.packages)
    target.overlays = parsed.overlays
    fields |= {"packages": fields.get("packages", {}) | dict(parsed.packages)} if parsed.packages else {}
    cluster |= {key: value for key in ("engine", "workers", "cpus") if (value := getattr(options, key))}
    target.is_resizable = bool(job) and not (options.workers or options.cpus)
    if options.stack:
        if os.path.exists(options.stack):
            chosen_stack = stack.create_stack(Path(options.stack).absolute(), target.cwd)
        else:
            name = _check_option("--stack", check_shipped_name, options.stack)
            chosen_stack = stack.DiscoveredStack(name, options.stack)
        fields["stack"] = chosen_stack.value
        if job:
            job.stack = chosen_stack
    for name, has_value, value in (option.partition("=") for option in options.variables):
        if not re.fullmatch(r"[A-Za-z_]\w*", name) or not (has_value or name in os.environ):
            raise InputError(f"--env {name}: give NAME=VALUE, or the name of a variable that is set in this shell")
        if has_value:
            workload["env"] = workload.get("env", {}) | {name: value}
        else:
            workload["env_from_host"] = [*workload.get("env_from_host", []), name]
    if options.ignore:
        existing = workload.get("ignore", [])
        workload["ignore"] = [*([existing] if isinstance(existing, str) else existing), *options.ignore]
    if not job:
        if options.mounts or options.shared or options.local or options.buckets:
            raise InputError("--mount, --shared, --local and --bucket do not apply to a scenario; use its `workload`")
        return
    for path in options.local:
        job.storage.keep_local(_check_option("--local", node_paths.check_path, path))
    for path in options.shared:
        job.storage.share(_check_option("--shared", node_paths.check_path, path))
    for path, _, source in (option.partition("=") for option in options.mounts):
        mount_point = _check_option("--mount", node_paths.check_path, path)
        job.storage.force_mount(mount_point, _require_path("--mount", source or path))
    for name, directory in map(_parse_bucket, options.buckets):
        if (previous := job.storage.buckets.get(name)) not in (None, directory):
            raise InputError(f"--bucket: {name} already has the directory {previous!r}; give each bucket once")
        job.storage.buckets[name] = directory


def _parse_bucket(option: str) -> tuple[str, str | None]:
    name, has_source, source = option.removeprefix("s3://").removeprefix("s3a://").partition("=")
    if "://" in name:
        name = _check_option(f"--bucket {option}", normalize_name, name)
    elif not is_bucket_name(name := name.removesuffix("/")):
        raise InputError(f"--bucket {option}: {name!r} is not an S3 bucket's name; expected NAME[=DIR], without a key")
    directory = resolve_path(Path.cwd(), source)
    if has_source and not (source and os.path.isdir(directory) and os.access(directory, os.R_OK | os.X_OK)):
        raise InputError(f"--bucket {option}: expected a readable local directory after `=`, got {source!r}")
    return name, source or None


def _check_option(option: str, check: Callable[[str], str], text: str) -> str:
    try:
        return check(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def _require_path(option: str, path: str) -> str:
    if not resolve_path(Path.cwd(), path).exists():
        raise InputError(f"{option}: there is no file or directory {path!r}")
    return path


def describe_discovery(target: AuditTarget) -> dict[str, str]:
    """Return the discovered or assumed settings, on which the audit's answer depends, by label."""
    if not (job := target.discovered):
        return {}
    storage, shared_text = job.storage, format_names(job.storage.shared)
    withheld_text = format_names(f"{name} ({reason})" for name, reason in storage.list_withheld().items())
    engine_note = ", since its code imports none; `--engine` selects another" if job.is_engine_guessed else ""
    buckets = (f"{name} (from {source})" if source else f"{name} (empty)" for name, source in storage.buckets.items())
    facts = {
        "engine": job.engine + engine_note,
        "stack": job.stack.origin,
        "input": format_names(storage.mounts),
        "withheld": withheld_text and f"{withheld_text}; `--mount PATH` gives the job one that it needs",
        "shared": shared_text and f"{shared_text}, taken for storage that all nodes have (if not, add `--local`)",
        "buckets": format_names(buckets),
    }
    return {label: text for label, text in facts.items() if text}


def describe_setup(target: AuditTarget, setup: Setup, result: Result) -> dict[str, str]:
    facts, cluster = describe_discovery(target), setup.cell.spec.cluster
    workers, cpus = format_count(cluster.workers, "worker"), format_count(cluster.cpus, "CPU")
    facts["engine"] = f"{cluster.engine}, with a head and {workers} of {cpus}"
    facts["versions"] = ", ".join(format_versions({"python": setup.lock.python, **setup.lock.versions}))
    if names := dict.fromkeys(bucket.name for bucket in setup.cell.spec.workload.buckets if not bucket.is_s3):
        facts["stores"] = f"shared directories replace {format_names(names)}; the real store's clients are not tested"
    if result.adoptions:
        facts["adopted"] = "; ".join(map(str, result.adoptions))
    if settings := list_unapplied_settings(Record(result.dir)):
        facts["not applied"] = ", ".join(settings)
    return facts


def describe_substitutions(setup: Setup, result: Result) -> Iterator[str]:
    spec = setup.cell.spec
    if spec.workload.sample and any(fit.start.is_sampled for fit in Record(result.dir).history.fits.values()):
        yield f"Each fit trained on a sample of {format_percent(spec.workload.sample)} of its rows."
    if uses_logical_gpus(spec, result):
        yield "It trained on CPUs in place of GPUs, so NCCL and GPU memory were not tested."


def uses_logical_gpus(spec: Spec, result: Result) -> bool:
    return "GPU" in spec.cluster.resources or any(adoption.resource == "gpu" for adoption in result.adoptions)
