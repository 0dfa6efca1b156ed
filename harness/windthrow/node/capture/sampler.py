"""Reads the data that a job passes to a library's matrix, which does not retain it.

It keeps a hash of every row, and the values of a sample of bounded size. A row's hash decides whether it is sampled, or
its query's does, so that the samples of all ranks and attempts agree however the rows are sharded.
"""

from __future__ import annotations

import functools
import os
import weakref
from contextlib import suppress
from typing import Any

from .. import layout
from ..probe import rows
from ..probe.rows import numpy
from . import prediction_inputs
from .store import CaptureError, count_used_parts, describe_error, save_predicted_rows
from .table import KEY_RANGE, Table

MAX_ROWS, MAX_CELLS, MIN_ROWS = 50_000, 1_000_000, 1000
"""For each matrix. A wide matrix keeps `MIN_ROWS` even if they exceed `MAX_CELLS`.

The maxima halve with each part of the store that is in use, so that a search with many trials fits.
"""
TRAINING_FRACTION = float(os.environ.get(layout.SAMPLE_ENV, 0))
"""`workload.sample`, or 0. `sampling` takes its rows from the sample, which may then exceed the maxima."""
_DUPLICATE_TEST_ROWS = 4096
samplers: weakref.WeakKeyDictionary[Any, RowSampler] = weakref.WeakKeyDictionary()
"""Keyed by the library's matrix."""


class RowSampler:
    def __init__(self) -> None:
        self._hash_chunks: list[Any] = []
        self._parts: list[Table] = []
        """Each has the further column `index`, a row's position in the matrix."""
        self._row_count, self._max_key = 0, KEY_RANGE
        self._error = ""

    @property
    def has_batches(self) -> bool:
        return bool(self._hash_chunks)

    @property
    def hashes(self) -> Any:
        """The hash of each row, or None if the type of some batch is not supported."""
        if len(self._hash_chunks) != 1:
            self._hash_chunks = [rows.join_hashes(self._hash_chunks)]
        return self._hash_chunks[0]

    def add_batch(self, data: Any, query_ids: Any = None, query_sizes: Any = None) -> RowSampler:
        if isinstance(data, list) and data and getattr(data[0], "ndim", None) == 2:
            for chunk in data:
                self.add_batch(chunk)
            return self
        self._hash_chunks.append(hashes := rows.hash_rows(data))
        try:
            if hashes is None or isinstance(data, (str, os.PathLike)):
                kind = "a file that the library reads" if hashes is not None else f"of the type {type(data).__name__}"
                raise CaptureError(f"its data is {kind}")
            if len(hashes):
                self._add_sample(data, hashes, query_ids, query_sizes)
        except Exception as error:
            self._error = describe_error(error)
        return self

    def _add_sample(self, data: Any, hashes: Any, query_ids: Any, query_sizes: Any) -> None:
        data = numpy.asarray(data) if isinstance(data, (list, tuple)) else data
        width = data.nnz / len(hashes) if hasattr(data, "nnz") else numpy.prod(data.shape[1:])
        max_rows = max(min(MAX_ROWS, int(MAX_CELLS / max(width, 1))) >> count_used_parts(), MIN_ROWS)
        offset, self._row_count = self._row_count, self._row_count + len(hashes)
        max_rows = max(max_rows, int(2 * TRAINING_FRACTION * self._row_count))
        self._max_key = min(self._max_key, KEY_RANGE * max_rows // self._row_count)
        query_ids = None if query_ids is None else numpy.asarray(query_ids).ravel()
        keys = compute_keys(hashes, offset, query_ids, query_sizes)
        indexes = numpy.flatnonzero(keys <= self._max_key - 1)
        # Rows with equal keys are sampled together, and may be too many.
        indexes = indexes[:: len(indexes) // (2 * max_rows) + 1]
        columns = {"index": indexes + offset, "hash": hashes[indexes], "key": keys[indexes].astype("int64")}
        if query_ids is not None:
            columns["query"] = query_ids[indexes].astype("int64")
        features, categories = _read_rows(data, indexes)
        self._parts.append(Table(features, columns, categories, self._max_key))

    def select_rows(self, indexes: Any) -> RowSampler:
        """Return the sampler of the submatrix that has the rows at `indexes`."""
        subset, indexes = RowSampler(), numpy.asarray(indexes, "intp")
        subset._hash_chunks = [rows.select_hashes(self.hashes, indexes)]
        subset._max_key, subset._error = self._max_key, self._error
        for part in self._parts:
            positions = numpy.flatnonzero(numpy.isin(indexes, part.columns["index"]))
            selection = part.take_rows(numpy.searchsorted(part.columns["index"], indexes[positions]))
            subset._parts.append(selection.with_columns(index=positions))
        if sum(part.row_count for part in subset._parts) == len(indexes):
            subset._parts, subset._max_key = [part._replace(max_key=KEY_RANGE) for part in subset._parts], KEY_RANGE
        return subset

    def build_tables(self, fields: dict[str, Any], query_bounds: Any, **attributes: Any) -> list[Table]:
        """Return a table for each batch. `fields` has the matrix's arrays, with an entry for each row or query."""
        if self._error:
            raise CaptureError(self._error)
        tables = []
        for part in self._parts:
            table = part.limit_keys(self._max_key)._replace(**attributes)
            indexes, columns = table.columns["index"], {}
            queries = indexes
            if query_bounds is not None:
                queries = numpy.searchsorted(query_bounds, indexes, "right") - 1
                sizes = numpy.diff(query_bounds)[queries].astype("int64")
                columns = {"query": table.columns.get("query", -1 - queries), "query_size": sizes}
            for name, values in fields.items():
                columns[name] = values[indexes if len(values) == len(self.hashes) else queries]
            tables.append(table.with_columns(**columns))
        return tables


def get_sampler(matrix: Any) -> RowSampler:
    """Return the sampler of `matrix`. If no hook saw its data, the sampler has only an error."""
    return samplers.get(matrix) or RowSampler().add_batch(matrix)


def capture_prediction(model_digest: str, data: Any, is_first_call: bool) -> None:
    """Store the lowest hashes of the rows of `data`, a library's matrix or an input that one could be built from."""

    @functools.lru_cache(None)
    def hash_input() -> Any:
        sampler = samplers.get(data) if hasattr(data, "handle") and hasattr(data, "num_row") else None
        return sampler.hashes if sampler else rows.hash_rows(data)

    with suppress(OSError):
        prediction_inputs.add_call(hash_input)
        if is_first_call and (hashes := hash_input()) is not None:
            max_hash = (KEY_RANGE - 1) * MAX_ROWS // max(len(hashes), MAX_ROWS)
            save_predicted_rows(model_digest, hashes[hashes <= max_hash])


def compute_keys(hashes: Any, offset: int, query_ids: Any, query_sizes: Any) -> Any:
    if query_ids is not None:
        return rows.hash_rows(query_ids)
    if query_sizes is not None:
        sizes = numpy.asarray(query_sizes, "intp")
        return numpy.repeat(hashes[numpy.minimum(numpy.cumsum(sizes) - sizes, len(hashes) - 1)], sizes)
    values, counts = numpy.unique(hashes[:: len(hashes) // _DUPLICATE_TEST_ROWS + 1], return_counts=True)
    if counts.max() == 1:
        return hashes
    # A sample by content would hold every copy of a frequent row, or none.
    positions = numpy.arange(offset, offset + len(hashes), dtype="uint32") * numpy.uint32(0x9E3779B1)
    is_frequent = _look_up(hashes, values[counts > 1])
    return hashes + positions * is_frequent


def _look_up(hashes: Any, values: Any) -> Any:
    """Return whether each of `hashes` is in `values`, from 22 bits of each. `numpy.isin` would sort them."""
    table = numpy.zeros(1 << 22, bool)
    table[values >> 10] = True
    return table[hashes >> 10]


def _read_rows(data: Any, indexes: Any) -> tuple[Any, dict[int, Any]]:
    """Return the rows of `data` at `indexes` as `Table.features`, and its `Table.categories`."""
    if hasattr(data, "tocsr"):
        return (data if data.format in ("csr", "csc") else data.tocsr())[indexes].tocsr(), {}
    if not hasattr(data, "columns"):
        values = numpy.asarray(data)[indexes].reshape(len(indexes), int(numpy.prod(data.shape[1:])))
        return values if values.dtype == "float32" else values.astype("float64"), {}
    if hasattr(data, "iloc"):
        frame = data.iloc[indexes]
    else:
        frame = (data.take(indexes) if hasattr(data, "column_names") else data[indexes]).to_pandas()
    values, categories = numpy.empty(frame.shape), {}
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.name == "category":
            categories[position], codes = column.cat.categories, column.cat.codes
            column = codes.where(codes >= 0)
        values[:, position] = column.astype("float64").to_numpy()
    return values, categories
