"""The resume check: is a resumed model what its own checkpoint gives, continued with the first attempt's inputs?

Losses are compared only if both attempts had the same rows, because a model is always better on the rows that it saw.
"""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np

from ..capture import store
from ..capture.sampler import TRAINING_FRACTION
from ..capture.table import KEY_RANGE, Table
from ..protocol.replay import HoldoutCompared, InputsDiffer, ReplayResult, ResumeCompared
from .attempt import CapturedAttempt
from .reference import Reference
from .shards import find_category_conflicts, find_column_difference

_ROW_FIELDS: dict[Any, tuple[str, float]] = {
    "offset": ("margin", 0),
    "weight": ("weight", 1),
    "query_size": ("query_size", 0),
}
"""The column of each aspect, and its value if it is absent."""
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 0.25, 1e-3
_MIN_SHARED_FRACTION, _MAX_HOLDOUT_OVERLAP = 0.99, 0.02
_MAX_COLUMNS = 1000


def compare_resume(attempts: list[CapturedAttempt], subject: str) -> Iterator[ReplayResult]:
    *earlier_attempts, last = attempts
    first = earlier_attempts[0]
    for attempt in attempts[1:]:
        for aspect, column in _find_differences(first.table, attempt.table, first.replayer.recodes_categories()):
            yield InputsDiffer(subject, "attempts", aspect, column)
    yield from _compare_holdouts(earlier_attempts, last, subject)
    hashes = first.table.columns["hash"], last.table.columns["hash"]
    if not first.table.is_sample and min(np.isin(*hashes).mean(), np.isin(*hashes[::-1]).mean()) > _MIN_SHARED_FRACTION:
        recipe = first.build_recipe(last.outcome)._replace(start_model=last.start_model, config=None)
        # A schedule's value at the resume is in the last attempt's parameters.
        recipe = recipe._replace(params=last.params, rank_params=()) if last.outcome.schedule else recipe
        margins = last.replayer.predict(last.model, first.table)
        reference = Reference(last.replayer, recipe, first.table)
        yield ResumeCompared(subject, reference.compare(margins))
        # The loss for a custom objective is a correlation, which ignores the level of the margins.
        expected = reference.get_margins(0)
        tolerance = _RELATIVE_TOLERANCE * expected.std() + _ABSOLUTE_TOLERANCE
        if recipe.objective and np.abs((margins - expected).mean(0)).max() > tolerance:
            yield InputsDiffer(subject, "attempts", "objective")


def _find_differences(first: Table, second: Table, is_recoded: bool) -> Iterator[tuple[Any, str]]:
    if (column := find_column_difference(first, second)) is not None:
        yield "columns", column
        return
    if not is_recoded:
        yield from (("categories", column) for column in find_category_conflicts([first, second]))
    labels = (np.sort(table.columns.get("label", table.columns["hash"]), axis=0) for table in (first, second))
    if np.array_equal(*labels) and not first.is_sample:
        yield from _find_recoded_columns(first, second)
    shared_hashes = np.intersect1d(first.columns["hash"], second.columns["hash"])
    for aspect, (name, default) in _ROW_FIELDS.items():
        if len(shared_hashes) and (name in first.columns or name in second.columns):
            expected, actual = (_average_by_row(table, name, default, shared_hashes) for table in (first, second))
            tolerance = _RELATIVE_TOLERANCE * np.sqrt(np.mean(expected**2)) + _ABSOLUTE_TOLERANCE
            if np.sqrt(np.mean((actual - expected) ** 2)) > tolerance:
                yield aspect, ""


def _average_by_row(table: Table, name: str, default: float, hashes: Any) -> Any:
    """Return the mean of the column `name` over the rows with each of the sorted `hashes`."""
    rows = table.take_rows(np.isin(table.columns["hash"], hashes))
    positions = np.searchsorted(hashes, rows.columns["hash"])
    values = rows.columns.get(name, np.full(rows.row_count, default)).reshape(rows.row_count, -1)[:, 0]
    return np.bincount(positions, values) / np.bincount(positions)


def _find_recoded_columns(first: Table, second: Table) -> Iterator[tuple[Any, str]]:
    """Yield each column that holds another column's values, or whose values were exchanged for other codes."""
    columns = [column for column in range(min(first.features.shape[1], _MAX_COLUMNS)) if column not in first.categories]
    before, after = ([np.sort(table.get_values(column)) for column in columns] for table in (first, second))
    contents = {values.tobytes() for values in before}
    for column, old_values, values in zip(columns, before, after):
        if np.allclose(values, old_values, rtol=1e-4, atol=1e-7, equal_nan=True):
            continue
        old_counts, counts = (sorted(np.unique(array, return_counts=True)[1]) for array in (old_values, values))
        if values.tobytes() in contents and len(counts) > 2:
            yield "columns", first.get_name(column)
        elif counts == old_counts and 2 < len(counts) < len(values) / 2:
            yield "categories", first.get_name(column)


def _compare_holdouts(earlier: list[CapturedAttempt], last: CapturedAttempt, subject: str) -> Iterator[HoldoutCompared]:
    max_hash = min(int((TRAINING_FRACTION or 1) * KEY_RANGE), *(attempt.table.max_key for attempt in (*earlier, last)))
    seen_hashes = np.concatenate([attempt.table.columns["hash"] for attempt in earlier])
    hash_sets = [table.columns["hash"] for _, table in last.load_validation_tables()]
    hash_sets += [np.frombuffer(data, "uint32") for data in store.list_predicted_rows(last.outcome.digest)]
    for hashes in (hashes[hashes <= max_hash - 1] for hashes in hash_sets):
        is_trained = np.isin(hashes, last.table.columns["hash"])
        if len(hashes) and is_trained.mean() <= _MAX_HOLDOUT_OVERLAP:
            yield HoldoutCompared(subject, len(hashes), int(np.isin(hashes[~is_trained], seen_hashes).sum()))
