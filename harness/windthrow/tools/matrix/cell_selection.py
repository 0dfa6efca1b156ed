"""Selects the cells for `windthrow matrix`, by path, tag and name."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from windthrow.common import resources, source_files
from windthrow.common.errors import InputError
from windthrow.common.values import format_unknown
from windthrow.common.yaml_loader import MAX_BYTES
from windthrow.scenario import catalogue, cells
from windthrow.scenario.cells import Cell, Overrides


def resolve_paths(names: Sequence[str]) -> list[Path]:
    if not names:
        return [Path("scenarios") if Path("scenarios").is_dir() else resources.get_path("scenarios")]
    return [Path(name) if Path(name).is_dir() else catalogue.find_scenario(name) for name in names]


def select_cells(
    paths: Sequence[Path],
    overrides: Overrides,
    tags: Sequence[str],
    patterns: Sequence[str],
    log: Callable[[str], None],
    excluded_tags: Sequence[str] = (),
) -> list[Cell]:
    files = []
    for path in paths:
        for file in list_candidates(path) if path.is_dir() else [path]:
            if file == path or is_scenario(file):
                files.append(Path(os.path.abspath(file)))
            elif file.suffix.lower() != ".json" and not _is_for_kubernetes(file):
                log(f"{file} is not a scenario; skipped")
    all_cells = [cell for file in dict.fromkeys(files) for cell in cells.load_cells(file, overrides)]
    if not all_cells:
        raise InputError(f"{', '.join(map(str, paths))}: there is no scenario here")
    known_tags = sorted({tag for cell in all_cells for tag in cell.spec.tags})
    for tag in (*tags, *excluded_tags):
        if tag not in known_tags:
            raise InputError(format_unknown("tag", tag, known_tags))
    candidates = [cell for cell in all_cells if not tags or set(tags) & set(cell.spec.tags)]
    candidates = [cell for cell in candidates if not set(excluded_tags) & set(cell.spec.tags)]
    if not candidates:
        raise InputError("--without leaves no cell to run")
    names = match_names([cell.id for cell in candidates], patterns)
    return [cell for cell in candidates if cell.id in names]


def _is_for_kubernetes(file: Path) -> bool:
    """Return whether `file` is a Kubernetes manifest, such as a scenario's `rayjob`, which needs no warning."""
    with suppress(OSError), file.open("rb") as stream:
        return b"apiVersion:" in stream.read(MAX_BYTES)
    return False


def match_names(names: Sequence[str], patterns: Sequence[str]) -> set[str]:
    """Return the `names` that match `patterns`: exactly if possible, else by substring. No pattern selects all."""
    selection = set() if patterns else set(names)
    for pattern in patterns:
        matches = [pattern] if pattern in names else [name for name in names if pattern in name]
        if not matches:
            raise InputError(format_unknown("cell", pattern, names))
        selection.update(matches)
    return selection


def is_scenario(path: Path) -> bool:
    """Return whether `path` is a scenario, other than a record's copy."""
    return source_files.is_scenario(path) and not source_files.is_record(path.parent)


def list_candidates(directory: Path) -> Iterator[Path]:
    """Yield the YAML and JSON files at any depth in `directory`, except hidden ones."""
    for path in source_files.list_files(directory):
        is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
        if path.suffix.lower() in source_files.SCENARIO_SUFFIXES and not is_hidden:
            yield path
