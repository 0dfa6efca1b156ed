"""Reads a table of any format as chunks of a bounded size. A chunk maps each column's name to its cells.

A job's stack may have neither pandas nor pyarrow, so only Parquet needs more than NumPy.
"""

from __future__ import annotations

import bz2
import csv
import gzip
import itertools
import json
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, Callable, Dict, Iterable, Iterator

import numpy as np

from . import databases
from .cells import MISSING, NUMBER_PATTERN

Chunk = Dict[str, Any]
Reader = Callable[[Path], Iterator[Chunk]]
READ_ERRORS = (ValueError, RecursionError, EOFError, OSError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_CHUNK_CELLS = 200_000
_MAX_JSON_CHARACTERS = 32_000_000
_MAX_ROW_FIELDS = 64
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open}
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")


class LimitError(Exception):
    """A table is too large to summarize. Raised before the first chunk; the message names the limit."""


def find_reader(path: Path) -> Reader | None:
    """Return the reader for the format of `path`, or None if it is not a table."""
    suffix = Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix
    with path.open("rb") as stream:
        header = stream.readline(1 << 16)
    if header.startswith(databases.HEADER):
        return None if databases.is_tracker(path) else databases.read_tables
    if header.startswith(b"PAR1") or suffix in (".parquet", ".pq"):
        return _read_parquet
    if header.startswith(b"\x93NUMPY") or suffix == ".npy":
        return None if b"'|O'" in header else _read_npy  # pickled objects
    if suffix == ".npz":
        return None if _has_pickled_arrays(path) else read_npz
    is_numeric_text = suffix == ".txt" and all(map(NUMBER_PATTERN.fullmatch, header.decode("latin-1").split(",")))
    if suffix in (".csv", ".tsv", ".part") or re.fullmatch(r"part-\d+", path.name) or is_numeric_text:
        return _read_csv
    if suffix == ".json":
        return read_json_lines if path.name.startswith("part-") or _has_json_lines(path) else _read_json
    return read_json_lines if suffix in (".jsonl", ".ndjson") else None


def open_text(path: Path) -> IO[str]:
    """Open `path`, detecting compression by its magic bytes: pandas writes gzip under any file name."""
    with path.open("rb") as stream:
        header = stream.read(3)
    opener = next((opener for magic, opener in _OPENERS.items() if header.startswith(magic)), open)
    return opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape", newline="")


def _read_csv(path: Path) -> Iterator[Chunk]:
    csv.field_size_limit(1 << 26)
    with open_text(path) as text:
        lines = list(itertools.islice(text, 5))
        # The comma comes last, because it may be a decimal mark. `csv.Sniffer` prefers it.
        matches = (mark for mark in "\t;|" if all(len(row) > 1 for row in csv.reader(lines, delimiter=mark) if row))
        delimiter = next(matches, ",")
        rows = filter(None, csv.reader(itertools.chain(lines, text), delimiter=delimiter))
        batch = list(itertools.islice(rows, 100))
        header = batch.pop(0) if batch and _is_header(batch[0], batch[1:]) else []
        iterator = itertools.chain(batch, rows)
        for first_row in iterator:
            batch = [first_row, *itertools.islice(iterator, _CHUNK_CELLS // max(len(first_row), 4))]
            chunk: Chunk = {}
            for index, cells in enumerate(itertools.zip_longest(*batch, fillvalue="")):
                name = header[index].strip() if index < len(header) else str(index)
                values = cells if delimiter == "," else _fix_decimals(cells)
                chunk[f"{name}.{index}" if name in chunk else name] = values
            yield chunk


def _fix_decimals(cells: Iterable[str]) -> list[str]:
    return [cell.replace(",", ".") if "," in cell and _DECIMAL_COMMA.fullmatch(cell) else cell for cell in cells]


def _is_header(first_row: list[str], other_rows: list[list[str]]) -> bool:
    """Detect a header, which Spark and NumPy omit: it has no number, and no cell that resembles those below it."""

    def mask_digits(cell: str) -> str:
        return re.sub(r"[0-9a-f-]*\d[0-9a-f-]*", "0", cell)

    rows = [row for row in other_rows if row != first_row]
    names = first_row[1:] if first_row[0] == "" else first_row
    if names == [str(index) for index in range(len(names))]:  # pandas' names for columns that have none
        return first_row[0] == "" or any("." in cell for row in rows for cell in row[:1])
    if any(map(NUMBER_PATTERN.fullmatch, first_row)):
        return False
    if rows and any(NUMBER_PATTERN.fullmatch(value) for cell, value in zip(first_row, rows[0]) if cell not in MISSING):
        return True
    cell_pairs = (pair for row in rows for pair in zip(first_row, row))
    return not any(cell and mask_digits(cell) == mask_digits(value) for cell, value in cell_pairs)


def _read_parquet(path: Path) -> Iterator[Chunk]:
    import pyarrow.parquet
    from pyarrow.types import is_nested, is_primitive

    table = pyarrow.parquet.ParquetFile(str(path), buffer_size=1 << 20)
    for batch in table.iter_batches(_CHUNK_CELLS // max(table.metadata.num_columns, 4), use_threads=False):
        columns = dict(zip(batch.schema.names, batch.columns))
        if any(is_nested(cells.type) for cells in batch.columns):
            rows = zip(*(cells.to_pylist() for cells in columns.values()))
            yield from _iterate_chunks(_flatten_row(dict(zip(columns, row))) for row in rows)
        else:
            yield {
                name: cells.to_numpy(zero_copy_only=False) if is_primitive(cells.type) else cells.to_pylist()
                for name, cells in columns.items()
            }


def _read_npy(path: Path) -> Iterator[Chunk]:
    array = np.atleast_1d(np.load(path, mmap_mode="r"))
    step = max(_CHUNK_CELLS // max(array[:1].size, 4), 1)
    for start in range(0, len(array), step):
        yield _split_columns(np.array(array[start : start + step]))


def _has_pickled_arrays(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return any(b"'|O'" in archive.open(member).readline(1 << 16) for member in archive.infolist())


def read_npz(path: Path) -> Iterator[Chunk]:
    """Yield one chunk, a table of its own, for all arrays of each length."""
    chunks: dict[int, Chunk] = {}
    with np.load(path) as arrays:
        for name in arrays:
            if (array := np.atleast_1d(arrays[name])).size:
                chunks.setdefault(len(array), {}).update(_split_columns(array, f"{name}."))
    yield from chunks.values()


def _split_columns(array: Any, prefix: str = "") -> Chunk:
    if array.dtype.names:
        return {prefix + name: array[name].tolist() for name in array.dtype.names}
    return {f"{prefix}{index}": cells for index, cells in enumerate(array.reshape(len(array), -1).T)}


def _has_json_lines(path: Path) -> bool:
    with open_text(path) as text:
        first_line, second_line = text.readline(1 << 20).strip(), text.readline(1 << 20).strip()
    return first_line[:1] + first_line[-1:] in ("{}", "[]") and second_line[:1] == first_line[:1]


def read_json_lines(path: Path) -> Iterator[Chunk]:
    with open_text(path) as text:
        yield from _iterate_chunks(_flatten_row(json.loads(line)) for line in text if line.strip())


def _read_json(path: Path) -> Iterator[Chunk]:
    with open_text(path) as stream:
        text = stream.read(_MAX_JSON_CHARACTERS + 1)
    if len(text) > _MAX_JSON_CHARACTERS:
        raise LimitError(f"exceeds the limit of {_MAX_JSON_CHARACTERS:,} characters on a JSON document")
    yield from _iterate_chunks(map(_flatten_row, _iterate_json_rows(json.loads(text))))


def _iterate_json_rows(document: Any) -> Iterable[Any]:
    """Return the rows of `document`: a pandas layout, a map of ids to scores, rows with metadata, or a single row."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    lists = {name: value for name, value in document.items() if isinstance(value, list)}
    metadata = {name: value for name, value in document.items() if name not in lists}
    if {"columns", "data"} <= lists.keys() and all(isinstance(row, list) for row in lists["data"]):
        return (dict(zip(map(str, lists["columns"]), row)) for row in lists["data"])
    if len(document) > _MAX_ROW_FIELDS:
        return ({"key": name, "value": value} for name, value in document.items())
    if len(set(map(len, lists.values()))) == 1 and any(lists.values()):
        return ({**metadata, **dict(zip(lists, row))} for row in zip(*lists.values()))
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        return ({"": index, **{name: cells[index] for name, cells in document.items()}} for index in values[0])
    return [document]


def _flatten_row(value: Any, name: str = "") -> dict[str, Any]:
    """Flatten `value` to one column per leaf, with the prefix `name`."""
    if not isinstance(value, (dict, list, tuple)):
        return {name or "0": value}
    row = {}
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        column_name = f"{name}.{key}" if name else str(key)
        if isinstance(part, (dict, list, tuple)):
            row.update(_flatten_row(part, column_name))
        else:
            row[column_name] = part
    return row


def _iterate_chunks(rows: Iterable[dict[str, Any]]) -> Iterator[Chunk]:
    """Group `rows` into chunks of about `_CHUNK_CELLS` cells. A chunk has a column for every key of any of its rows."""
    iterator = iter(rows)
    for first_row in iterator:
        batch, names = [first_row], dict(first_row)
        while len(batch) * max(len(names), 4) < _CHUNK_CELLS and (row := next(iterator, None)) is not None:
            batch.append(row)
            names.update(row)
        yield {name: [row.get(name) for row in batch] for name in names}
