"""Plans a matrix before anything runs: its cells, their baselines, their shards and their stacks."""

import datetime
import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from windthrow import stacks
from windthrow.cluster import backends
from windthrow.common.errors import HarnessError, InputError
from windthrow.runner import single_run
from windthrow.runner.setup import choose_backend, get_unsupported_reason, prepare_cell
from windthrow.scenario.cells import Cell, Overrides, load_cells
from windthrow.scenario.overrides import parse_overrides
from windthrow.tools.matrix import baseline, results_file, shards
from windthrow.tools.matrix.baseline import Baseline, Entry
from windthrow.tools.matrix.cell_selection import is_scenario, list_candidates
from windthrow.tools.matrix.results_file import CellResult, MatrixPlan, PlannedCell
from windthrow.tools.matrix.shards import SINGLE_SHARD, Shard


@dataclass(frozen=True)
class Settings:
    """The options that `windthrow matrix` and the pytest plugin share."""

    results: Path
    backend: str | None = None
    baseline: Path | None = None
    axes: Path | None = None
    stack: str | None = None
    with_packages: tuple[str, ...] = ()
    """The values of `--with`."""
    exact: bool = False
    lock: Path | None = None

    @cached_property
    def overrides(self) -> Overrides:
        return parse_overrides(self.stack, self.with_packages, self.axes, self.lock)

    def get_baseline_path(self, directory: Path) -> Path:
        return shorten_path(self.baseline or directory / baseline.FILE_NAME)

    def format_command(self, cell: Cell, backend: str) -> str:
        options = [("--cell", cell.id), ("--backend", backend), ("--axes", self.axes), ("--baseline", self.baseline)]
        options += [("--stack", self.stack), *(("--with", spec) for spec in self.with_packages)]
        args = [str(arg) for option in options if option[1] for arg in option] + (["--exact"] if self.exact else [])
        return shlex.join(["windthrow", "matrix", str(shorten_path(cell.path)), *args])


def shorten_path(path: Path) -> Path:
    path = Path(os.path.abspath(path))
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def build_plan(
    name: str, cells: list[Cell], paths: list[Path], settings: Settings, shard: Shard = SINGLE_SHARD, label: str = ""
) -> MatrixPlan:
    """Plan a matrix of `cells`, which come from the scenarios under `paths`."""
    files: dict[str, Path] = {}
    for cell in cells:
        if files.setdefault(cell.scenario, cell.path) != cell.path:
            raise InputError(f"{cell.path}: {files[cell.scenario]} has the same name, so cell ids collide; rename one")
    ids = {cell.id for file in files.values() for cell in load_cells(file, settings.overrides, check_host=True)}
    roots = [path for path in paths if path.is_dir()]
    stems = {file.stem for root in roots for file in list_candidates(root) if is_scenario(file)}
    has_no_file = len(roots) == len(paths)
    is_complete = has_no_file and stems <= files.keys() and len(ids) == len(cells)
    if settings.stack or settings.with_packages:
        # `--stack` and `--with` replace an axis. The cells of that axis must not count as removed.
        axes_only = Overrides(axes=settings.overrides.axes)
        ids |= {cell.id for file in files.values() for cell in load_cells(file, axes_only)}

    baseline_paths = dict.fromkeys(map(settings.get_baseline_path, [*(file.parent for file in files.values()), *roots]))
    baselines = {file: baseline.read_baseline(file) for file in baseline_paths}
    axis_keys = sorted(settings.overrides.axes)

    def is_removed(cell_id: str, entry: Entry) -> bool:
        scenario = cell_id.partition("/")[0]
        is_in_scope = scenario in files or (has_no_file and scenario not in stems)
        return is_in_scope and entry.crossed == axis_keys and cell_id not in ids

    removed_cells = [
        PlannedCell(id=cell, baseline=str(file), accepted=entry, stack=entry.stack, axes=_parse_axes(cell), gone=True)
        for file, entries in baselines.items()
        for cell, entry in entries.items()
        if is_removed(cell, entry)
    ]
    backend = choose_backend(cells, settings.backend)
    supported_cells = [cell for cell in cells if not get_unsupported_reason(backend, cell)]
    if cells and not supported_cells:
        raise InputError(f"{cells[0].path}: {cells[0].name}: {get_unsupported_reason(backend, cells[0])}")
    by_id = {cell.id: _plan_cell(cell, baselines, settings, backend) for cell in supported_cells}
    durations = {key: cell.accepted.seconds if cell.accepted else 0 for key, cell in by_id.items()}
    split = shards.assign_shards(durations, shard.total)
    return MatrixPlan(
        id=name,
        started=datetime.datetime.now(datetime.UTC),
        backend=backend,
        folder=os.getcwd(),
        label=label,
        shard=shard,
        whole=is_complete,
        crossed=axis_keys,
        cells=[*(by_id[cell].model_copy(update={"shard": number}) for cell, number in split.items()), *removed_cells],
    )


def _plan_cell(cell: Cell, baselines: Mapping[Path, Baseline], settings: Settings, backend: str) -> PlannedCell:
    spec, file = cell.spec, settings.get_baseline_path(cell.path.parent)
    is_race = "verdict" in spec.expect.model_fields_set and len(spec.expect.verdict) > 1
    return PlannedCell(
        id=cell.id,
        title=spec.title,
        source=spec.source or "",
        tags=spec.tags,
        axes=dict(cell.axes),
        trainer=spec.workload.trainer or "script",
        stack=" + ".join([spec.stack_name, *(Path(overlay).name for overlay in cell.overlays)]),
        race=spec.expect.verdict if is_race else [],
        at_least=spec.expect.at_least,
        baseline=str(file),
        has_baseline=file.exists(),
        accepted=baselines[file].get(cell.id),
        command=settings.format_command(cell, backend),
    )


def _parse_axes(cell_id: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in cell_id.partition("[")[2].removesuffix("]").split(","))
    return {key: label for key, _, label in pairs if label}


def start_shard(
    plan: MatrixPlan, cells: Sequence[Cell], settings: Settings, log: Callable[[str], None], refresh: bool
) -> Path:
    """Resolve the stacks of this shard of `plan`, and create its results file."""
    single_run.create_results_root(settings.results)
    reasons = [(cell.scenario, get_unsupported_reason(plan.backend, cell)) for cell in cells]
    for line in dict.fromkeys(f"{scenario}: {reason}" for scenario, reason in reasons if reason):
        log(f"left out of {line}")
    shard_ids = {cell.id for cell in plan.shard_cells}
    shard_cells = [cell for cell in cells if cell.id in shard_ids]
    results = list(_find_unrunnable(shard_cells, plan.backend, settings, log, refresh))
    for orphan in backends.get_backend(plan.backend).remove_orphans():
        log(f"swept {orphan}")
    file = results_file.get_path(settings.results, plan.id)
    results_file.create_file(file, plan, results)
    return file


def _find_unrunnable(
    shard_cells: Sequence[Cell], backend: str, settings: Settings, log: Callable[[str], None], refresh: bool
) -> Iterator[CellResult]:
    refreshed_keys: set[str] = set()
    for cell in shard_cells:
        stack = cell.spec.effective_stack
        key = repr((stack, None if isinstance(stack, str) else cell.directory, cell.overlays))
        try:
            prepare_cell(cell, backend, log, refresh and key not in refreshed_keys)
            refreshed_keys.add(key)
        except stacks.ResolutionError as error:
            # A combination of versions may be unresolvable. For a scenario's own stack, that is an input error.
            is_combination = settings.stack or settings.with_packages or any(map(is_version_axis, cell.axes))
            if not (is_combination or _is_missing_wheels(cell, backend, log)):
                raise
            yield CellResult(cell=cell.id, mishap="unresolvable", detail=str(error.__cause__ or error))
        except HarnessError as error:
            yield CellResult(cell=cell.id, mishap="error", detail=str(error))


def _is_missing_wheels(cell: Cell, backend: str, log: Callable[[str], None]) -> bool:
    """Return whether `cell` uses a shipped stack that is unresolvable even alone, like the oldest on arm64."""
    stack, architecture = cell.spec.effective_stack, backends.get_backend(backend).get_architecture()
    try:
        if isinstance(stack, str):
            stacks.resolve_stack(stack, cell.directory, [], architecture, log)
    except stacks.ResolutionError:
        return True
    return False


def is_version_axis(axis: str) -> bool:
    return axis.partition(".")[0] in ("packages", "stack")
