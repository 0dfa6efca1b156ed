"""Reads the tables of a SQLite file."""

from __future__ import annotations

import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Iterator

HEADER = b"SQLite format 3\0"
_CHUNK_CELLS = 200_000
_TRACKER_TABLES = ({"studies", "trials"}, {"experiments", "runs"})
"""Optuna's and MLflow's. Their rows describe the job's attempts, which a fault may change."""


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="surrogateescape")
            yield connection
    except sqlite3.Error as error:
        raise ValueError(error) from error


def _list_tables(connection: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name"
    return [name for (name,) in connection.execute(query)]


def is_tracker(path: Path) -> bool:
    with _connect(path) as connection:
        return any(names.issubset(_list_tables(connection)) for names in _TRACKER_TABLES)


def read_tables(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the chunks of one table after another."""
    with _connect(path) as connection:
        for table in _list_tables(connection):
            cursor = connection.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
            names = [column[0] for column in cursor.description]
            while rows := cursor.fetchmany(_CHUNK_CELLS // max(len(names), 4)):
                yield dict(zip(names, map(list, zip(*rows))))
