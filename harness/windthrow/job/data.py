"""The schema of a built-in trainer's `data`."""

import functools
import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from windthrow.common import values
from windthrow.common.values import ExistingPath, FieldError, Integer, Model, NonEmptyText, OneOrMore
from windthrow.node.trainers import csv_file, encoding
from windthrow.node.trainers.table import DataError, MissingColumnError

Task = Literal["regression", "binary", "multiclass", "ranking"]
MAX_FULLY_CHECKED_BYTES = 250_000
"""The maximum size of a CSV file that is fully validated when the scenario is loaded."""


class Data(Model):
    """A built-in trainer's data: generated, or your own. A fifth of it is held out, to measure the model."""

    task: Task | None = None
    """By default what `params.objective` implies, else `regression`."""
    layout: Literal["even", "skewed", "label_sorted", "one_empty", "class_missing"] = "even"
    """How rows are sharded. `skewed` gives the first worker 90%; the last is the one that is empty or lacks a class."""
    rows: Annotated[Integer, Field(ge=200, le=100_000_000)] = 10_000
    """Generated rows."""
    features: Annotated[Integer, Field(ge=4, le=10_000)] = 10
    """Generated columns."""
    classes: Annotated[Integer, Field(ge=3, le=100)] = 3
    """Generated classes, for `multiclass`."""
    seed: Annotated[Integer, Field(ge=0)] = 0
    """Seeds the generated rows and the hold-out."""
    path: ExistingPath | None = None
    """Your own data: a `.csv` file with a header, a Parquet file, or a directory of Parquet files. It is mounted."""
    label: NonEmptyText = "label"
    """The column to predict. Every other column is a feature; text becomes category codes."""
    group: NonEmptyText | None = None
    """For `ranking` on your own data, the column that names each row's query."""
    categories: Annotated[list[NonEmptyText], OneOrMore] = Field([])
    """Columns of your own data to treat as categorical, even if their values look like numbers."""

    def check_file(self, directory: Path, task: Task) -> None:
        """Validate a CSV file before any node starts. Parquet needs libraries that only a stack has."""
        if not (self.path and csv_file.is_csv(self.path)):
            return
        path = values.resolve_path(directory, self.path)
        if path.is_dir():
            raise FieldError("CSV data must be one file; only Parquet may be a directory", "data", "path")
        settings = json.dumps(self.model_dump(include={"label", "group", "categories"}) | {"task": task})
        try:
            file_stat = path.stat()
            _check_csv(path, file_stat.st_size, file_stat.st_mtime_ns, settings)
        except MissingColumnError as error:
            cause = values.format_unknown("column", error.name, error.names)
            raise FieldError(f"{self.path}: {cause}", "data", error.key) from None
        except DataError as error:
            raise FieldError(f"{self.path}: {error}", "data", error.key) from None
        except OSError as error:
            raise FieldError(f"{self.path}: {error.strerror}", "data", "path") from None


@functools.lru_cache
def _check_csv(path: Path, size: int, mtime_ns: int, settings: str) -> None:
    """Validate the file once for all cells of a scenario. `size` and `mtime_ns` are part of the cache key."""
    data = json.loads(settings)
    if size <= MAX_FULLY_CHECKED_BYTES:
        encoding.encode_columns(csv_file.read_columns(str(path), data["label"]), data)
    else:
        # A column's type depends on all of its rows, so a sample shows only structural errors.
        encoding.find_roles(csv_file.read_columns(str(path), data["label"], max_rows=100), data)


def infer_task(objective: str) -> Task:
    if objective.startswith(("rank", "lambdarank")):
        return "ranking"
    if objective.startswith(("multi", "softmax")):
        return "multiclass"
    return "binary" if objective.startswith("binary") else "regression"
