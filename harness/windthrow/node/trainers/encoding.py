"""Converts a user's columns to what the libraries train on: numbers for each feature, the label and the query."""

from __future__ import annotations

import math
import re
from array import array
from contextlib import suppress
from datetime import datetime
from typing import Any, Callable, Sequence

from . import numerals
from .table import CATEGORIES_HINT, Column, DataError, find_column

_YES_NO = {"yes", "no", "true", "false"}
_DAY_FORMATS = (
    *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%Y/%m/%d"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)
_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ANY_DATE = re.compile(r"\d{4}([-/])\d\d?\1\d\d?(?!\d)|\d\d?([-/. ])(\d\d?|[^\W\d]{3,9})\2\d{4}\b")
_DATE_HINT = f"write dates as 2024-01-31, or {CATEGORIES_HINT}"


def find_roles(columns: list[Column], data: dict[str, Any]) -> tuple[int, int | None, set[int]]:
    """Return the indexes of the columns that `data` names as `label`, `group` and `categories`."""
    names = [column.name for column in columns]
    label = find_column(data["label"], names, "label")
    group = find_column(data["group"], names, "group") if data["group"] else None
    if label == group:
        raise DataError("the label's column cannot also name the queries", "group")
    if len(names) == len({label, group} - {None}):
        raise DataError("no column is left to be a feature")
    return label, group, {find_column(name, names, "categories") for name in data["categories"]}


def encode_columns(
    columns: list[Column], data: dict[str, Any]
) -> tuple[list[Sequence[float]], Sequence[float], Sequence[float] | None]:
    """Return the features, the labels and, for ranking, each row's query."""
    label, group, categories = find_roles(columns, data)
    candidates = {index: column for index, column in enumerate(columns) if index != group and index not in categories}
    numbers = numerals.parse_columns(candidates)
    for index, values in numbers.items():
        # XGBoost refuses what overflows a float32, and the job would be blamed.
        cause = f"is too large to train on; correct it, empty it, or {CATEGORIES_HINT}"
        _reject_values(columns[index], array("f", values), math.isinf, cause)
    features = [
        numbers[index] if index in numbers else _encode_feature(column, is_listed=index in categories)
        for index, column in enumerate(columns)
        if index not in (label, group)
    ]
    labels = _encode_labels(columns[label], numbers.get(label), data["task"], is_listed=label in categories)
    return features, labels, None if group is None else _encode_queries(columns[group])


def _read_categories(column: Column) -> tuple[list[str], list[str]]:
    """Return the cells and their sorted distinct values, without the missing ones."""
    cells = column.get_cells()
    categories = {cell for cell in set(cells) if cell and cell.lower() not in numerals.SPREADSHEET_ERRORS}
    if (lowercase_values := set(map(str.lower, categories))) <= _YES_NO:
        return list(map(str.lower, cells)), sorted(lowercase_values)
    return cells, sorted(categories)


def _assign_codes(values: Sequence[Any], categories: Sequence[Any]) -> Sequence[float]:
    """Return each value's index in `categories`, or NaN if it is not there."""
    codes = {category: code for code, category in enumerate(categories)}
    return array("d", (codes.get(value, math.nan) for value in values))


def _reject_values(column: Column, values: Sequence[float], is_invalid: Callable[[float], bool], cause: str) -> None:
    if any(map(is_invalid, values)):
        raise column.create_error(list(map(is_invalid, values)).index(True), cause)


def _encode_feature(column: Column, is_listed: bool) -> Sequence[float]:
    cells, categories = _read_categories(column)
    return _assign_codes(cells, categories if is_listed else _sort_dates(column, cells) or categories)


def _sort_dates(column: Column, cells: list[str]) -> list[str]:
    """Return the distinct dates among `cells` in chronological order, which trees split on; `[]` if not dates."""
    texts = [cell for cell in dict.fromkeys(cells) if cell.lower() not in numerals.MISSING]
    if all(map(_ISO_DATE.match, texts)):
        return sorted(texts)
    orders, max_parsed_count = [], 0
    for date_format in (day + time for day in _DAY_FORMATS for time in _TIME_FORMATS):
        dates = {}
        with suppress(ValueError):
            for text in texts:
                dates[text] = datetime.strptime(text, date_format)
            orders.append(sorted(texts, key=dates.__getitem__))
        max_parsed_count = max(max_parsed_count, len(dates))
    if not orders and 2 * sum(bool(_ANY_DATE.match(text)) for text in texts) > len(texts):
        cause = f"is not a date in a known format that fits the whole column; {_DATE_HINT}"
        raise column.create_error(cells.index(texts[max_parsed_count]), cause)
    for alternatives in zip(*orders):
        if len(set(alternatives)) > 1:
            raise column.create_error(
                cells.index(min(alternatives)), f"may have its day or its month first; {_DATE_HINT}"
            )
    return orders[0] if orders else []


def _encode_labels(column: Column, numbers: Sequence[float] | None, task: str, is_listed: bool) -> Sequence[float]:
    has_classes = task in ("binary", "multiclass")
    if numbers is not None:
        cause = f"gives no label; fill it in, drop the row or, for classes, {CATEGORIES_HINT}"
        _reject_values(column, numbers, math.isnan, cause)
        if not has_classes:
            return numbers
        values = sorted(set(numbers))
        codes, classes = _assign_codes(numbers, values), [f"{value:g}" for value in values]
    else:
        cells, classes = _read_categories(column)
        if not has_classes:
            row = next((row for row, cell in enumerate(cells) if not numerals.parse_numeral(cell)), 0)
            raise column.create_error(row, f"is a category, and {task} needs numbers; for classes, set `data.task`")
        codes = _assign_codes(cells, classes)
        _reject_values(column, codes, math.isnan, "gives no label; fill it in or drop the row")
        spellings: dict[str, str] = {}
        for name in classes:
            if (match := spellings.setdefault(name.casefold(), name)) != name and not is_listed:
                fix = f"spell them alike or, to keep both, {CATEGORIES_HINT}"
                raise column.create_error(cells.index(name), f"differs from {match[:40]!r} only in letter case; {fix}")
    if len(classes) < 2 or (task == "binary" and len(classes) > 2):
        examples = ", ".join(repr(name[:20]) for name in classes[:5]) + (" ..." if len(classes) > 5 else "")
        raise DataError(f"{column.name!r} has {len(classes)} values, which does not suit {task}: {examples}", "label")
    return codes


def _encode_queries(column: Column) -> Sequence[float]:
    # As text, since a float cannot tell long identifiers apart. Sorting by length keeps integers in their order.
    cells, queries = _read_categories(column)
    codes = _assign_codes(cells, sorted(queries, key=len))
    _reject_values(column, codes, math.isnan, "names no query; fill it in or drop the row")
    return codes
