"""Parses columns of numbers as spreadsheets write them: with digit groups, a decimal comma or a unit.

A column is numeric if most of its values are numbers, and then all must be. It is parsed with each decimal mark that
fits all its cells. If both fit and give different values, as for `1,234`, the other columns must show the mark.
"""

from __future__ import annotations

import math
import re
import unicodedata
from array import array
from collections import Counter
from typing import NamedTuple, Sequence

from .table import CATEGORIES_HINT, Column

SPREADSHEET_ERRORS = frozenset(
    {"#div/0!", "#n/a", "#name?", "#null!", "#num!", "#ref!", "#value!", "#spill!", "#calc!", "#error!"}
)
MISSING = SPREADSHEET_ERRORS | {"", "na", "n/a", "#na", "<na>", "nan", "-nan", "null", "none", "\\n", "-", "?", "."}
"""In lower case, the missing values among numbers or dates. Among words, `None` or `NA` is a category."""

_BOOLEANS = {"false": 0.0, "true": 1.0}
_CURRENCIES = "$£¥₹₩₽€"
_NUMERAL = re.compile(
    rf"(?P<sign>[-+]?)(?P<prefix>[{_CURRENCIES}]?) ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>(?:[eE][-+]?[0-9]+)?)"
    rf" ?(?P<suffix>[%{_CURRENCIES}]|°?[^\W\d_]+(?:/[^\W\d_]+)?|°|)"
)
# The last alternative is India's grouping: 12,34,567.
_DIGITS_BY_MARK = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](\d*))?")
    for mark, group in (".,", ",.")
}
_AMBIGUOUS_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}|\.")


class _Numeral(NamedTuple):
    values: dict[str, float]
    """The value with each decimal mark that fits."""
    unit: str = ""


def parse_columns(columns: dict[int, Column]) -> dict[int, Sequence[float]]:
    """Return the values of each numeric column, by its key in `columns`. Missing values are NaN."""
    candidates = {index: values for index, column in columns.items() if (values := _parse_column(column))}
    known_marks = {mark for values in candidates.values() if len(values) == 1 for mark in values}
    return {index: _select_values(columns[index], values, known_marks) for index, values in candidates.items()}


def parse_numeral(cell: str) -> _Numeral | None:
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"  # as accountants write a negative amount
    match = _NUMERAL.fullmatch(text)
    if not match or (match["sign"] and match["inner_sign"]):
        return None
    values = {}
    for mark, pattern in _DIGITS_BY_MARK.items():
        if digits := pattern.fullmatch(match["digits"]):
            integer, fraction = re.sub(r"\D", "", digits[1]), digits[2] or ""
            values[mark] = float(f"{match['sign']}{match['inner_sign']}{integer}.{fraction}{match['exponent']}")
    return _Numeral(values, match["prefix"] + match["suffix"]) if values else None


def _parse_column(column: Column) -> dict[str, Sequence[float]]:
    """Return the values with each decimal mark that fits all cells, or `{}` if `column` is not numeric."""
    if column.numbers is not None:
        return dict.fromkeys(".,", column.numbers)
    cells = column.get_cells()
    return _parse_floats(cells) or _parse_formatted(column, cells)


def _parse_floats(cells: list[str]) -> dict[str, Sequence[float]]:
    """The fast path, for the usual column that `float` can parse."""
    try:
        values = array("d", (math.nan if cell.lower() in MISSING else float(cell) for cell in cells))
    except ValueError:
        return {}
    text = "".join(cells)
    # `float` takes 2024_01 for a number.
    if "_" in text or all(map(math.isnan, values)):
        return {}
    if "." not in text:
        return dict.fromkeys(".,", values)
    return {".": values} if any("." in cell and not _AMBIGUOUS_POINT.fullmatch(cell) for cell in cells) else {}


def _parse_formatted(column: Column, cells: list[str]) -> dict[str, Sequence[float]]:
    counts = Counter(cell for cell in cells if cell.lower() not in MISSING)
    if counts and all(cell.lower() in _BOOLEANS for cell in counts):
        return dict.fromkeys(".,", array("d", (_BOOLEANS.get(cell.lower(), math.nan) for cell in cells)))
    numerals = {cell: numeral for cell in counts if (numeral := parse_numeral(cell))}
    # By distinct values too, or a word that fills most of the rows would hide the numbers in the rest.
    if 2 * len(numerals) <= len(counts) and 2 * sum(counts[cell] for cell in numerals) <= sum(counts.values()):
        return {}
    for cell in counts:
        if cell not in numerals:
            cause = f"is text among numbers; correct it, empty it, or {CATEGORIES_HINT}"
            raise column.create_error(cells.index(cell), cause)
    # Beside 5%, a bare 5 may be 5% or 500%. Zero is zero in any unit.
    units = {cell: unit for cell, (values, unit) in numerals.items() if unit or any(values.values())}
    marks = {cell: mark for cell, (values, _) in numerals.items() if len(values) == 1 for mark in values}
    for attribute, cell_values in (("unit", units), ("decimal mark", marks)):
        first_cell = next(iter(cell_values), "")
        if other_cell := next((cell for cell in cell_values if cell_values[cell] != cell_values[first_cell]), None):
            cause = f"has another {attribute} than {first_cell[:40]!r}; use only one, or {CATEGORIES_HINT}"
            raise column.create_error(cells.index(other_cell), cause)
    return {
        mark: array("d", (numerals[cell].values[mark] if cell in numerals else math.nan for cell in cells))
        for mark in set(marks.values()) or ".,"
    }


def _select_values(column: Column, values: dict[str, Sequence[float]], known_marks: set[str]) -> Sequence[float]:
    """Pick one of `values` by `known_marks`, the decimal marks that other columns show."""
    pairs = enumerate(zip(values.get(".", ()), values.get(",", ())))
    row = next((row for row, (point, comma) in pairs if abs(point - comma) > 0), None)
    if row is None:
        return next(iter(values.values()))
    point, comma = values["."][row], values[","][row]
    # 1.234 is a fraction, except between semicolons, which spreadsheets write where the decimal mark is a comma.
    if abs(point) < abs(comma) and column.delimiter != ";":
        known_marks = known_marks | {"."}
    if len(known_marks) != 1:
        fix = "write the column without thousands separators, or with another count of decimals than three"
        raise column.create_error(row, f"may be {min(point, comma):g} or {max(point, comma):g}; {fix}")
    return values[next(iter(known_marks))]
