"""Reads Parquet: shards as data frames, and a user's data as columns."""

from __future__ import annotations

from array import array
from functools import partial

import pandas as pd
import pyarrow.parquet

from .table import Column, DataError, match_columns, normalize_text


def read_frame(path: str) -> pd.DataFrame:
    """Read `path`. Do not use `pandas.read_parquet`, which passes Arrow a Python file object.

    Arrow's threads free that file's buffers after the read returns, and need the GIL to do so. If Python is exiting by
    then, the process aborts. Given a path, Arrow opens the file itself and holds no Python object.
    """
    return pyarrow.parquet.read_table(path).to_pandas(use_threads=False)


def read_columns(path: str, label: str) -> list[Column]:
    try:
        frame = read_frame(path).reset_index(drop=True).dropna(how="all")
    except (OSError, pyarrow.ArrowException) as error:
        raise DataError(f"its name does not end in .csv, and it cannot be read as Parquet: {error}") from None
    if frame.empty:
        raise DataError("there are no rows")
    names = [normalize_text(str(name)) for name in frame.columns]
    labels = match_columns(label, names)
    return [_convert_column(name, frame.iloc[:, index], index in labels) for index, name in enumerate(names)]


def _convert_column(name: str, values: pd.Series, is_label: bool) -> Column:
    column = Column(name, partial(_format_cells, values), lambda row: f"row {values.index[row] + 1}")
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.astype("float64")
    elif not is_label and (values.dtype.name == "category" or values.dtype.kind in "mM"):
        # Categories, times and durations have an order of their own, which their text may not keep.
        numbers = values.astype("category").cat.codes.astype("float64").where(values.notna())
    elif any(map(pd.api.types.is_list_like, values.dropna().iloc[:1])):
        raise DataError(f"column {name!r} holds lists or records; give each value a column of its own")
    else:
        return column
    return column._replace(numbers=array("d", numbers.to_numpy().tobytes()))


def _format_cells(values: pd.Series) -> list[str]:
    return ["" if is_missing else normalize_text(str(value)) for value, is_missing in zip(values, values.isna())]
