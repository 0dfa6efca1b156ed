"""Decides which of the user's files are input: not a tool's cache, and never the output of an earlier run.

Every pytest run imports this module, so its slow imports are lazy.
"""

import functools
import os
import re
import tomllib
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from windthrow.common.atomic import PARTIAL_PREFIX
from windthrow.common.errors import InputError
lazy from windthrow.common import cache, yaml_loader

RESULTS_MARKER = ".windthrow-results"
BASELINE = "baseline.toml"
BASELINE_HEADING = "# Written by `windthrow accept`."
SCENARIO_SUFFIXES = (".yaml", ".yml", ".json")
_RESULTS_FILE_SUFFIX = ".sheet.jsonl"
# A record is recognized by its name too, because a parallel run may have only begun to write it.
_OUTPUT_NAME = re.compile(r"\d{8}-\d{6}-.+-[0-9a-f]{6}|(hunt|audit)-\d{8}-\d{6}-\d+")
_IGNORED_NAMES = {".git", ".hg", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox", "node_modules"}
_KEY = re.compile(r"""(?m)(?:^([ \t]*)\{?|[{,] *|- +)["']?([\w.]+)["']? *:""")


def list_files(root: Path, excludes: Collection[Path] = ()) -> Iterator[Path]:
    """Yield each input file below `root`, or `root` itself, in sorted order. Symbolic links are followed."""
    if root.is_file():
        yield root
    for parent, directories, files in _walk(root, excludes, follow_links=True):
        for directory in directories:
            if parent.resolve().is_relative_to(directory.resolve()):
                raise InputError(f"{directory}: this symbolic link points to a directory that contains it")
        yield from (path for path in files if path.is_file() and not is_output_file(path))


def list_symlinks(root: Path, excludes: Collection[Path] = ()) -> Iterator[Path]:
    for _, directories, files in _walk(root, excludes, follow_links=False):
        yield from filter(os.path.islink, (*directories, *files))


def _walk(root: Path, excludes: Collection[Path], follow_links: bool) -> Iterator[tuple[Path, list[Path], list[Path]]]:
    for parent_name, names, file_names in os.walk(root, followlinks=follow_links):
        parent = Path(parent_name)
        names[:] = sorted(name for name in names if not (parent / name in excludes or _is_ignored(parent / name)))
        files = [parent / name for name in sorted(file_names)]
        yield parent, [parent / name for name in names], [path for path in files if path not in excludes]


def exclude_outputs(root: Path, paths: Iterable[Path]) -> list[Path]:
    """Return `paths`, which are below `root`, without windthrow's output and its cache."""

    @functools.cache
    def is_excluded(path: Path) -> bool:
        return path != root and (is_excluded(path.parent) or _is_output_or_cache(path))

    return [path for path in paths if not (is_excluded(path if path.is_dir() else path.parent) or is_output_file(path))]


def _is_ignored(directory: Path) -> bool:
    is_virtualenv = os.path.exists(directory / "pyvenv.cfg")
    return directory.name in _IGNORED_NAMES or is_virtualenv or _is_output_or_cache(directory)


def _is_output_or_cache(directory: Path) -> bool:
    return is_output_directory(directory) or directory.resolve() == cache.get_root()


def is_output_directory(path: Path) -> bool:
    """Return True for a results or report directory, a record, or the findings of a hunt or an audit."""
    return bool(_OUTPUT_NAME.fullmatch(path.name)) or os.path.exists(path / RESULTS_MARKER) or is_record(path)


def is_record(directory: Path) -> bool:
    return all(os.path.exists(directory / name) for name in ("run.json", "events.jsonl", "scenario.yaml"))


def is_output_file(file: Path) -> bool:
    """Return True for a matrix's results file or log, a baseline, a kit, or one of them that is being written."""
    match file.suffix:
        case ".log":
            return os.path.exists(file.with_suffix(_RESULTS_FILE_SUFFIX))
        case ".zip":
            return _is_kit(file)
        case ".toml":
            return is_baseline(file)
    return file.name.endswith(_RESULTS_FILE_SUFFIX) or file.name.startswith((PARTIAL_PREFIX, RESULTS_MARKER))


def is_baseline(file: Path) -> bool:
    """Check the content of `file`, since many training jobs have their own baseline.toml."""
    with suppress(OSError, ValueError):
        text = file.read_text("utf-8-sig")
        if text.startswith(BASELINE_HEADING):
            return True
        return file.name == BASELINE and {"format", "cells"} <= tomllib.loads(text).keys()
    return False


def _is_kit(file: Path) -> bool:
    with suppress(OSError, ValueError, NotImplementedError, zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return {"kit.json", "ISSUE.md"} <= set(archive.namelist())
    return False


def is_scenario(path: Path) -> bool:
    """Distinguish a scenario from other YAML and JSON. An invalid or unreadable one counts, so that it is reported."""
    if path.suffix.lower() not in SCENARIO_SUFFIXES:
        return False
    try:
        with path.open("rb") as file:
            text = decode_text(file.read(64_000))
    except OSError:
        return True
    if "workload" not in text and "faults" not in text:
        return False
    try:
        config = yaml_loader.load_file(path)
        root_keys, all_keys = set(config), set(_list_nested_keys(config))
    except InputError:
        root_keys, all_keys = _guess_keys(text)
    names = {name for key in all_keys for name in key.split(".")}
    has_variations = bool(root_keys & {"cases", "axes"}) and root_keys != {"axes"}
    has_workload = "workload" in root_keys or ("workload" in names and has_variations)
    # Many Kubernetes manifests have a `workload` and, somewhere, a `command`.
    has_command = "command" in names and "kind" not in root_keys
    has_job = has_command or bool(names & {"trainer", "script", "module", "notebook"})
    signals = (has_workload, "faults" in root_keys, "expect" in root_keys, has_job)
    return any(signals[:2]) and sum(signals) >= 2


def decode_text(data: bytes) -> str:
    """Decode `data` as uv and YAML do: as UTF-8, unless a byte order mark says UTF-16."""
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return data.decode(encoding, "replace").replace("\r\n", "\n")


def _list_nested_keys(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        yield from _list_nested_keys(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _list_nested_keys(item)


def _guess_keys(text: str) -> tuple[set[str], set[str]]:
    """Return the top-level keys, taken to be the least indented, and all keys of YAML that does not parse."""
    matches = [(match[1], match[2]) for match in _KEY.finditer(text)]
    all_keys = {key for _, key in matches}
    if text.lstrip().startswith("{") and "\n" not in text.strip():
        return all_keys, all_keys
    min_indent = min((len(indent) for indent, _ in matches if indent is not None), default=0)
    return {key for indent, key in matches if indent is not None and len(indent) == min_indent}, all_keys
