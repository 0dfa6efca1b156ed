"""Reads a CSV file into columns, and checks that each row fits the header.

The harness runs this too, without a stack. pandas would pad a short row and take a long row's first cell as an index.
"""

from __future__ import annotations

import csv
from array import array
from functools import partial
from itertools import chain, islice
from typing import Iterable, Iterator

from .table import Column, DataError, MissingColumnError, match_columns, normalize_text

_DELIMITERS = ",;\t|"
_MAX_HEADER_LINE = 20
_BATCH_CELLS = 20_000
_ENCODING_HINT = "this is not UTF-8 text; save it as CSV in UTF-8"


def is_csv(path: str) -> bool:
    return path.lower().endswith(".csv")


def read_columns(path: str, label: str, max_rows: int | None = None) -> list[Column]:
    """Read the CSV file `path`. The header is the line that names the column `label`; earlier lines are skipped."""
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            lines = _reject_nul(file)
            first_lines = list(islice(lines, _MAX_HEADER_LINE))
            index, delimiter, names = _find_header(first_lines, label)
            rows = _iterate_rows(chain(first_lines[index:], lines), delimiter, index + 1)
            next(rows)
            return _collect_columns(names, islice(rows, max_rows), delimiter)
    except UnicodeDecodeError:
        raise DataError(_ENCODING_HINT) from None


def _reject_nul(lines: Iterable[str]) -> Iterator[str]:
    for line_number, line in enumerate(lines, 1):
        if "\0" in line:
            raise DataError(f"line {line_number} holds a NUL character, so {_ENCODING_HINT}")
        yield line


def _find_header(lines: list[str], label: str) -> tuple[int, str, list[str]]:
    """Return the header's index in `lines`, its delimiter and its column names."""
    widest_headers: dict[str, list[str]] = {delimiter: [] for delimiter in _DELIMITERS}
    for index in range(len(lines)):
        splits = {delimiter: _parse_names(lines[index:], delimiter) for delimiter in _DELIMITERS}
        for delimiter, names in sorted(splits.items(), key=lambda split: -_count_names(split[1])):
            # A row no wider than one above it is data, even if one of its values is spelled like the label.
            if _count_names(names) > _count_names(widest_headers[delimiter]):
                if match_columns(label, names):
                    return index, delimiter, names
                widest_headers[delimiter] = names
    if names := max(widest_headers.values(), key=_count_names):
        raise MissingColumnError(label, list(filter(None, names)), "label")
    if prefix := "".join(lines).strip():
        raise DataError(f"there is no header with commas, semicolons or tabs; the file starts with {prefix[:60]!r}")
    raise DataError("the file is empty")


def _parse_names(lines: list[str], delimiter: str) -> list[str]:
    try:
        return list(map(normalize_text, next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))))
    except csv.Error:
        return []


def _count_names(names: list[str]) -> int:
    """Count `names` but the first: a title fills only that cell, and pandas leaves it empty above its index."""
    return sum(map(bool, names[1:]))


def _iterate_rows(lines: Iterable[str], delimiter: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, with the number of the line that it starts on."""
    # Without `strict`, a quote that is never closed takes the rest of the file into one cell.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise DataError(f"line {line}: a quoted value does not end where it should ({error})") from None


def _collect_columns(names: list[str], rows: Iterator[tuple[int, list[str]]], delimiter: str) -> list[Column]:
    while not names[-1]:
        names.pop()
    width, lines = len(names), array("Q")
    packed_columns: list[list[str]] = [[] for _ in names]
    first_line_by_width: dict[int, int] = {}

    def create_width_error(line: int, count: int) -> DataError:
        fix = f"put quotes around a value that holds {delimiter!r}" if count > width else "give each column a cell"
        return DataError(f"the header names {width} columns, and line {line} has {count}; {fix}")

    while batch := list(islice(rows, _BATCH_CELLS // width + 20)):
        for line, row in batch:
            if len(row) < width or any(map(str.strip, row[width:])):
                raise create_width_error(line, len(row))
            first_line_by_width.setdefault(len(row), line)
            lines.append(line)
        for parts, cells in zip(packed_columns, zip(*(row for _, row in batch))):
            parts.append("\0".join(map(str.strip, cells)))
    if not lines:
        raise DataError("there are no rows below the header")
    # If the last column has empty cells, an extra one at the end of a row may be that column's, shifted right.
    if len(first_line_by_width) > 1 and not all(_unpack_cells(packed_columns[-1])):
        max_width = max(first_line_by_width)
        raise create_width_error(first_line_by_width[max_width], max_width)
    return [
        Column(name, partial(_unpack_cells, parts), lambda row: f"line {lines[row]}", delimiter=delimiter)
        for name, parts in zip(names, packed_columns)
    ]


def _unpack_cells(parts: list[str]) -> list[str]:
    return normalize_text("\0".join(parts)).split("\0")
