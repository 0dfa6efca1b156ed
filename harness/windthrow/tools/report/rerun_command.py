"""Builds the command that reruns a record's cell with the record's own Python and packages."""

import shlex

from windthrow.record.reader import Record
from windthrow.scenario.spec import to_requirement
from windthrow.tools.matrix.plan import shorten_path
from windthrow.tools.matrix.results_file import PlannedCell


def build_command(record: Record, cell: PlannedCell) -> str:
    return f"{cell.command or _build_run_command(record)} --lock {shlex.quote(str(shorten_path(record.directory)))}"


def _build_run_command(record: Record) -> str:
    metadata, spec = record.metadata, record.spec
    stack = ["--stack", spec.stack] if isinstance(spec.stack, str) else []
    # `--stack` and `--with` replace their axes, which are then dropped from the cell's name.
    overridden_axes = {*(["stack"] if stack else []), *(f"packages.{name}" for name in spec.packages)}
    axes = ",".join(f"{key}={label}" for key, label in metadata["axes"].items() if key not in overridden_axes)
    options = ["--cell", f"{metadata['scenario']}/{metadata['case']}[{axes}]"] if axes else ["--case", metadata["case"]]
    argv = ["windthrow", "run", metadata["file"], *options, "--backend", metadata["backend"], *stack]
    packages = [to_requirement(name, version) for name, version in spec.packages.items()]
    argv += [arg for overlay in (*packages, *metadata["overlays"]) for arg in ("--with", overlay)]
    return shlex.join([*argv, *(["--exact"] if metadata.get("exact") else [])])
