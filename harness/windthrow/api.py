"""The Python API, `windthrow.run` and `windthrow.load`, on which the commands `run` and `show` are built."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from windthrow.checker import Result
from windthrow.common import cache
from windthrow.common.atomic import replace_file
from windthrow.common.errors import InputError
from windthrow.common.values import resolve_path
from windthrow.record.reader import Record
from windthrow.runner import capacity, single_run
from windthrow.runner.batch import Batch, Observer
from windthrow.runner.setup import choose_backend
from windthrow.scenario import cells, overrides
from windthrow.scenario.catalogue import find_scenario
from windthrow.tools.matrix.cell_selection import match_names

AnyPath = str | os.PathLike[str]
_MAX_REPEATS = 10_000


def run(
    scenario: AnyPath | Mapping[str, Any],
    *,
    case: str | Sequence[str] | None = None,
    cell: str | Sequence[str] | None = None,
    backend: str | None = None,
    results: AnyPath | None = None,
    all_cells: bool = False,
    stack: str | None = None,
    packages: AnyPath | Sequence[AnyPath] = (),
    lock: AnyPath | None = None,
    repeat: int = 1,
    jobs: int | str = "auto",
    exact: bool = False,
    observer: Observer | None = None,
) -> list[Result]:
    """Run `scenario` on real clusters, and return one result for each run, in the order of its cases.

    `scenario` is a name from `windthrow list`, a file's path, or a dict with a file's keys. The keyword arguments are
    the options of `windthrow run`, where `all_cells` is `--all` and `packages` is `--with`.

    A verdict never raises. Invalid input raises `InputError`, and a host that cannot run it `HarnessError`.
    """
    if not (isinstance(repeat, int) and 1 <= repeat <= _MAX_REPEATS):
        raise InputError(f"repeat must be an integer from 1 to {_MAX_REPEATS:,}, got {repeat!r}")
    directory, parallelism = Path(results or "results"), capacity.parse_jobs(str(jobs))
    stack_overrides = overrides.parse_overrides(stack, _to_list(packages), lock=Path(lock) if lock else None)
    file = _save_dict(scenario, directory) if isinstance(scenario, Mapping) else find_scenario(os.fspath(scenario))
    matches = cells.load_cells(file, stack_overrides, check_host=True)
    selection = matches if all_cells or cell else cells.select_first_per_case(matches)
    selection = cells.select_cases(selection, _to_list(case or ()))
    cell_ids = match_names([cell.id for cell in selection], _to_list(cell or ()))
    selection = [cell for cell in selection if cell.id in cell_ids]
    batch = Batch(choose_backend(selection, backend), directory, observer or Observer(), exact)
    setups = [batch.prepare_cell(cell) for cell in selection]
    return batch.run_all([setup for setup in setups for _ in range(repeat)], parallelism)


def load(folder: AnyPath) -> Result:
    """Read the record in `folder` and judge it again. Raise `InputError` if it is not a record."""
    return Result.from_record(Record(Path(folder)))


def _to_list(paths: AnyPath | Sequence[AnyPath]) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _save_dict(fields: Mapping[str, Any], results: Path) -> Path:
    """Write `fields` to a file under `results`, so that it loads like any scenario and can be rerun."""

    def to_json(value: object) -> object:
        if isinstance(value, Mapping):
            return dict(value)
        return os.fspath(value) if isinstance(value, os.PathLike) else value.isoformat()  # type: ignore[attr-defined]

    try:
        root = resolve_path(Path.cwd(), os.fspath(fields.get("folder") or "."))
        text = json.dumps({**fields, "folder": root}, indent=2, ensure_ascii=False, allow_nan=False, default=to_json)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"scenario values must be strings, numbers, paths, dates, lists and dicts: {error}") from None
    single_run.create_results_root(results)
    file = results / "scenarios" / f"scenario-{cache.make_key(text)[:8]}.yaml"
    file.parent.mkdir(exist_ok=True)
    with replace_file(file) as temporary_path:
        temporary_path.write_text(text + "\n", "utf-8")
    return file
