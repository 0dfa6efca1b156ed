"""Finds and summarizes the files of one output.

A file is summarized as a table, hashed, or left to `model_search`. If it is unreadable and its bytes could vary for the
same content, the response says why, and the run passes only if the bytes equal the twins'.
"""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path
from typing import Dict, Hashable, List, Tuple

from .. import layout, model_search
from ..protocol.outputs import OutputRead
from ..secrecy import KnownSecrets, redact_spans
from . import databases, formats
from .digests import hash_files
from .summary import Summary

_Tables = Dict[Hashable, Tuple[Summary, List[Path]]]
NO_ROWS = "has no rows to compare"
_MAX_TABLES = 64
_MODEL_SUFFIXES = (".ubj", ".bst", ".model", ".joblib")
_MODEL_JSON = re.compile(r'\s*\{\s*"(learner"\s*:\s*\{|name"\s*:\s*"tree")')
_UTF16_BOMS = ("\udcff\udcfe", "\udcfe\udcff")


def find_output_files(output: str) -> list[Path]:
    """Return the files of `output`. A bare name may be in the working or the shared directory; the newer wins."""
    is_shared = output.startswith("$")
    name = output.partition("/")[2].lstrip("/") if is_shared else output
    directories = [layout.SHARED] if is_shared else [os.getcwd(), layout.SHARED]
    candidates = [_expand_pattern(os.path.join(glob.escape(directory), name)) for directory in directories]
    return max(candidates, key=lambda files: max((file.stat().st_mtime for file in files), default=-1))


def _expand_pattern(pattern: str) -> list[Path]:
    paths = set()
    for match in map(Path, glob.glob(pattern, recursive=True)):
        paths.add(match)
        if match.is_dir():
            # Spark, Hadoop and Arrow prefix non-data files with `_` or `.`: _SUCCESS, _temporary, .part-0.crc.
            children = (path.relative_to(match) for path in match.rglob("*"))
            paths.update(match / child for child in children if not any(part[0] in "._" for part in child.parts))
    return sorted(path for path in paths if path.is_file())


def summarize_files(output: str, files: list[Path], secrets: list[str], now: float) -> OutputRead:
    """Summarize `files` under the name `output`. Table ages are relative to the Unix time `now`."""
    known_secrets = KnownSecrets(secrets)
    response = OutputRead(output, len(files), sum(file.stat().st_size for file in files), [])
    tables: _Tables = {}
    other_files, rowless_files = [], []
    skip_reasons: dict[Path, str] = {}
    for file in (file for file in files if file.stat().st_size):
        try:
            reader = formats.find_reader(file)
            prefix = ""
            if reader:
                with formats.open_text(file) as text:
                    prefix = text.read(1024)
            is_model = _MODEL_JSON.match(prefix) or file.suffix in _MODEL_SUFFIXES
            if prefix.startswith(_UTF16_BOMS):
                skip_reasons[file] = "has a table in UTF-16, which is not read; write it in UTF-8"
            elif reader and not is_model:
                if not _add_rows(file, reader, tables, secrets):
                    rowless_files.append(file)
            elif _contains_model(file):
                continue
            elif is_model:
                skip_reasons[file] = "has a model file or dump that neither XGBoost nor LightGBM can load"
            else:
                other_files.append(file)
        except formats.LimitError as error:
            skip_reasons[file] = str(error)
            other_files.append(file)
        except formats.READ_ERRORS as error:
            # The error's message may quote the file's content.
            response.damage = response.damage or f"{file.name} cannot be read: {type(error).__name__}"
    if not tables:
        # A single line of text is parsed as a header, but may be the entire result.
        skip_reasons.update(dict.fromkeys(rowless_files, NO_ROWS))
    for summary, parts in tables.values():
        age = now - max(part.stat().st_mtime for part in parts)
        name = f"{parts[0].name} in {output}" if len(tables) > 1 and len(files) > 1 else output
        response.tables.append(summary.to_table(redact_spans(name, known_secrets.find_spans(name)), age))
        if summary.exceeded_limit:
            skip_reasons.update(dict.fromkeys(parts, summary.exceeded_limit))
    response.damage = redact_spans(response.damage, known_secrets.find_spans(response.damage))
    if other_files:
        response.other_size = sum(file.stat().st_size for file in other_files)
        response.other_digest = hash_files(other_files)
    if skip_reasons:
        response.exceeded_limit, response.digest = next(iter(skip_reasons.values())), hash_files(list(skip_reasons))
    return response


def _contains_model(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return bool(model_search.read_model_data(stream))
    except model_search.UnreadableFileError:  # `files_left` reports it
        return True


def _add_rows(file: Path, reader: formats.Reader, tables: _Tables, secrets: list[str]) -> bool:
    """Add the rows of `file` to the table that has its columns. Return False if it has no rows."""
    # A directory such as day=3 is a partition column that its files omit.
    partition = dict(part.split("=", 1) for part in file.parts[:-1] if "=" in part)
    summary = None
    for chunk in reader(file):
        if not (row_count := len(next(iter(chunk.values()), ()))):
            continue
        chunk = {**{name: [value] * row_count for name, value in partition.items()}, **chunk}
        if summary is None or reader in (formats.read_npz, databases.read_tables):
            # A JSON line may omit null fields, so its keys do not identify its table.
            schema = "lines" if reader is formats.read_json_lines else frozenset(chunk)
            if schema not in tables and len(tables) == _MAX_TABLES:
                raise formats.LimitError(f"exceeds the limit of {_MAX_TABLES} tables with different columns")
            summary, parts = tables.setdefault(schema, (Summary(secrets), []))
            parts += [] if parts[-1:] == [file] else [file]
        summary.add_chunk(chunk, row_count)
    return summary is not None
