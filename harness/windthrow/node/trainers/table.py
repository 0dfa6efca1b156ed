"""A user's data as it was read from a file, before its cells are converted to numbers or category codes."""

from __future__ import annotations

import unicodedata
from typing import Callable, NamedTuple, Sequence

CATEGORIES_HINT = "list the column in `data.categories`"


class DataError(ValueError):
    """The user's data is invalid. `key` is the key of `workload.data` that the message belongs to."""

    def __init__(self, message: str, key: str = "path") -> None:
        super().__init__(message)
        self.key = key


class MissingColumnError(DataError):
    def __init__(self, name: str, names: Sequence[str], key: str) -> None:
        super().__init__(f"there is no column {name!r}; the columns are {', '.join(names)}", key)
        self.name, self.names = name, names


class Column(NamedTuple):
    name: str
    get_cells: Callable[[], list[str]]
    """Return the normalized cells. A string for each cell of a whole table would take many times the file's size."""
    locate_row: Callable[[int], str]
    """Return a row's location in the file, such as `line 12`."""
    numbers: Sequence[float] | None = None
    """The values, if the file format stores them as numbers."""
    delimiter: str | None = None

    def create_error(self, row: int, cause: str) -> DataError:
        cell = self.get_cells()[row]
        value = repr(cell[:40]) if cell else "the cell"
        return DataError(f"{self.locate_row(row)}, column {self.name[:40]!r}: {value} {cause}")


def normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def match_columns(name: str, names: Sequence[str]) -> list[int]:
    """Return the indexes of `name` in the normalized `names`, ignoring case if there is no exact match."""
    name = normalize_text(name)
    exact_indexes = [index for index, column in enumerate(names) if column == name]
    return exact_indexes or [index for index, column in enumerate(names) if column.casefold() == name.casefold()]


def find_column(name: str, names: Sequence[str], key: str) -> int:
    indexes = match_columns(name, names)
    if not indexes:
        raise MissingColumnError(name, names, key)
    if len(indexes) > 1:
        raise DataError(f"columns {indexes[0] + 1} and {indexes[1] + 1} are both named {name!r}; rename one", key)
    return indexes[0]
