"""Compares a table that the job wrote with its twins', from their summaries.

Rows are paired by a key column on which the twins agree, or by position if the table has no ID. If all runs have the
same model, values must be equal up to rounding. Otherwise a column must stay correlated with the twins', and as widely
spread. A difference that another healthy model could cause is `diverged`, and not `wrong`.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from windthrow.checker.analysis.artifacts import get_display_path
from windthrow.checker.codes import Code
from windthrow.checker.observation import DIFFERS_FROM_TWINS, Comparison, Exact, Numeric, Observation
from windthrow.node.outputs.names import RUN_FIELD
from windthrow.node.protocol.outputs import POSITION, ColumnSummary, Key, Table, unpack_sketch

# The distance between two columns is 0 if they are equal, and about 1 if one is the other shuffled. These limits are
# for columns that may legitimately differ. benchmarks/redrawn_scores.py measures the distances of such columns.
_MAX_RELATED_DISTANCE, _MIN_UNRELATED_DISTANCE = 0.6, 0.85
_STALE_DEVIATION_RATIO = 0.6
_MIN_EFFECTIVE_ROWS = 6
INDEX = re.compile(r"|Unnamed: 0|__index_level_0__|__null_dask_index__")

type KeyName = tuple[str, ...] | None
type Sketches = list[Sequence[float]]


@dataclass(frozen=True)
class ModelContext:
    """What is known about the models that produced the tables."""

    has_other_models: bool
    """True if some run's models are not the first twin's."""
    twins_differ: bool
    round_difference: int
    seconds_since_training: Sequence[float]
    """When the tables were read: in the run, and then in each twin."""

    @property
    def is_reseeded(self) -> bool:
        """True if the twins share one model and the run has another, so their spread does not bound its outputs."""
        return self.has_other_models and not self.twins_differ


def get_tolerance(expected: float) -> float:
    """Return how far a metric or a count may move if the model was trained with other random numbers."""
    return 0.3 * abs(expected) + (3 if expected > 1 and not expected % 1 else 0.02)


def mark_uncertain(observation: Observation, is_uncertain: bool) -> Observation:
    """If `is_uncertain`, wrap `observation` as a difference that may be intended."""
    if not is_uncertain or observation.code is Code.OUTPUT_DIVERGED:
        return observation
    return Observation(
        Code.OUTPUT_DIVERGED,
        observation.comparison,
        actual=observation.actual,
        expected=observation.expected,
        location=observation.location,
        related=observation,
        follows_model=observation.follows_model,
    )


class TableComparison:
    """In each list of tables, columns, keys or sketches, the run's is first and the twins' follow."""

    def __init__(self, table: Table, twins: list[Table], context: ModelContext) -> None:
        self._table, self._twins, self._context = table, twins, context
        tables = [table, *twins]
        self._columns = [{(column.name, column.is_text): column for column in summary.columns} for summary in tables]
        self._keys = [{tuple(key.columns): key for key in summary.keys if summary.rows > 1} for summary in tables]
        self._clock_columns = {column.name for summary in tables for column in summary.columns if column.is_clock}
        # A long column that varies by row is data, whatever its name.
        data_columns = {column.name for column in twins[0].columns if column.deviation and column.count >= 30}
        self._clock_columns |= {
            name for keys in self._columns for name, _ in keys if RUN_FIELD.search(name)
        } - data_columns
        self._float_columns = {column.name for summary in tables for column in summary.columns if not column.is_whole}
        self._positions = [keys.pop((POSITION,), None) for keys in self._keys]
        self._has_ids = any(self._is_id(name) and not any(map(INDEX.fullmatch, name)) for name in self._keys[1])
        common_keys = [name for name in self._keys[1] if all(self._has_key(keys, name) for keys in self._keys[2:])]
        common_keys = [name for name in common_keys if all(map(self._is_content, name))]
        common_keys.sort(key=lambda name: (not self._is_id(name), -round(self._keys[1][name].distinct, 2)))
        self._id_columns = next((name for name in common_keys if self._is_id(name) and name in self._keys[0]), None)
        """The columns that identify a row, if the twins all have the same rows."""
        self._shared_key = next((name for name in common_keys if self._has_key(self._keys[0], name)), None)
        """The key whose values are also equal in the run."""

    def _has_key(self, keys: dict[tuple[str, ...], Key], name: tuple[str, ...]) -> bool:
        return name in keys and keys[name].rows == self._keys[1][name].rows

    def _is_id(self, key: tuple[str, ...]) -> bool:
        return not self._float_columns.intersection(key)

    def _is_content(self, column: str) -> bool:
        """Return False for a time or an attempt count, and for a pandas index beside a real ID: it shows only order."""
        return column not in self._clock_columns and not (self._has_ids and INDEX.fullmatch(column))

    def find_differences(self) -> Iterator[Observation]:
        yield from self._compare_rows()
        for name, is_text in dict.fromkeys(key for columns in self._columns for key in columns):
            if self._is_content(name):
                columns = [column_by_key.get((name, is_text)) for column_by_key in self._columns]
                yield from self._compare_cell_counts(columns, name, is_text)
                if all(columns):
                    yield from self._compare_column(list(filter(None, columns)))

    def _compare_column(self, columns: list[ColumnSummary]) -> Iterator[Observation]:
        keys = [keys[self._shared_key] for keys in self._keys] if self._shared_key else []
        yield from self._compare_values(columns, _get_sketches(keys, columns[0]), self._shared_key)
        positions = list(filter(None, self._positions))
        if len(positions) == len(columns) and len({key.rows for key in positions}) == 1:
            # Rows with several columns may carry their own inputs, and then their order is free.
            may_be_reordered = len(self._table.columns) > 1 and ".np" not in self._table.name
            for observation in self._compare_values(columns, _get_sketches(positions, columns[0]), (POSITION,)):
                yield mark_uncertain(observation, may_be_reordered)

    def _compare_rows(self) -> Iterator[Observation]:
        actual, expected, context = self._table.rows, [twin.rows for twin in self._twins], self._context
        changed_count, has_duplicates = 0, False
        if self._id_columns:
            key, twin_key = self._keys[0][self._id_columns], self._keys[1][self._id_columns]
            changed_count = round(math.dist(unpack_sketch(key.rows), unpack_sketch(twin_key.rows)) ** 2)
            has_duplicates = key.distinct < twin_key.distinct == 1
        # The model may select the rows: the top 100, or all above a threshold. Then a few are added, and a few dropped.
        is_selection = context.has_other_models and len(set(expected)) == 1 and not has_duplicates
        difference = abs(actual - expected[0])
        if is_selection and 1.5 * difference < changed_count <= expected[0]:
            return
        if actual not in expected:
            may_vary = len(set(expected)) > 1 or (not self._id_columns and context.twins_differ)
            observation = Observation(
                Code.OUTPUT_ROWS_MISSING if actual < expected[0] else Code.OUTPUT_ROWS_ADDED,
                Numeric(actual, expected, step=may_vary),
                template="row_count",
                actual=actual,
                expected=[*expected],
                location=get_display_path(self._table.name),
                follows_model=is_selection,
                has_duplicates=has_duplicates,
            )
            is_small = difference <= max(min(0.05 * expected[0], 10), context.round_difference, 1)
            yield mark_uncertain(observation, is_selection and is_small)
        elif changed_count and not (self._shared_key and self._is_id(self._shared_key)):
            observation = Observation(
                Code.OUTPUT_ROWS_CHANGED,
                Exact(changed_count, [0]),
                location=get_display_path(self._table.name),
                follows_model=is_selection,
                has_duplicates=has_duplicates,
                key=self._id_columns,
                changed_count=min(max(changed_count // 2, 1), actual),
                row_count=actual,
            )
            yield mark_uncertain(observation, is_selection)

    def _compare_cell_counts(
        self, columns: list[ColumnSummary | None], name: str, is_text: bool
    ) -> Iterator[Observation]:
        counts, context = [column.count if column else 0 for column in columns], self._context
        null_counts = [table.rows - count for table, count in zip((self._table, *self._twins), counts, strict=True)]
        if null_counts[0] not in null_counts[1:] and counts[0] not in counts[1:]:
            tolerance = 6 * math.sqrt(min(null_counts[1], counts[1])) if context.has_other_models else 0
            observation = Observation(
                Code.OUTPUT_CELLS_CHANGED,
                Numeric(null_counts[0], null_counts[1:], tolerance, step=len(set(null_counts[1:])) > 1),
                actual=counts[0],
                expected=[*counts[1:]],
                location=get_display_path(self._table.name),
                column=name,
                is_text=is_text,
            )
            # If the twins' column has null cells, they may depend on the model.
            yield mark_uncertain(observation, context.is_reseeded and bool(null_counts[1] or self._table.rows == 1))

    def _compare_values(self, columns: list[ColumnSummary], sketches: Sketches, key: KeyName) -> Iterator[Observation]:
        actual, expected, context = columns[0], columns[1], self._context
        is_small = _count_effective_rows(expected) < _MIN_EFFECTIVE_ROWS
        are_twins_equal = all(_are_equal(columns, sketches, 1, index) for index in range(2, len(columns)))
        if are_twins_equal and _are_equal(columns, sketches, 0, 1):
            return
        if are_twins_equal and not context.has_other_models:
            yield self._observe_values(columns, sketches, key, DIFFERS_FROM_TWINS)
        elif actual.is_text and not expected.has_few_values:
            return
        elif not is_small:
            yield from self._compare_distributions(columns, sketches, key)
        elif not actual.is_text and (context.twins_differ or are_twins_equal):
            # A few numbers, such as metrics. Only twins whose models differ can show how far those may vary.
            means, tolerance = [column.mean for column in columns[1:]], 0.1 * abs(expected.mean) + expected.deviation
            comparison = Numeric(actual.mean, means, tolerance, step=actual.is_whole)
            if len(means) > 1 and not context.twins_differ:
                comparison = Numeric(actual.mean, means, get_tolerance(expected.mean) + expected.deviation)
            yield mark_uncertain(self._observe_statistic("mean", actual, comparison), not context.twins_differ)

    def _compare_distributions(
        self, columns: list[ColumnSummary], sketches: Sketches, key: KeyName
    ) -> Iterator[Observation]:
        actual, expected, context, twin_count = columns[0], columns[1], self._context, len(self._twins)

        def measure_distance(index_a: int, index_b: int) -> float:
            scale = math.hypot(columns[index_a].deviation, columns[index_b].deviation)
            return _measure_rms_difference(columns, sketches, index_a, index_b) / scale if scale else 0

        distance = min(measure_distance(0, twin) for twin in range(1, twin_count + 1))
        twin_distances = [measure_distance(twin, twin % twin_count + 1) for twin in range(1, twin_count + 1)]
        if distance > max(_MAX_RELATED_DISTANCE, 1.3 * max(twin_distances)):
            # If some twins share a model, their distances have a wide spread. That must not excuse unrelated values.
            if distance > max(_MIN_UNRELATED_DISTANCE, 2 * max(twin_distances)):
                twin_distances = [max(twin_distances)] * twin_count
            observation = self._observe_values(columns, sketches, key, Numeric(distance, twin_distances))
            yield mark_uncertain(observation, context.is_reseeded and distance <= _MIN_UNRELATED_DISTANCE)
        if not actual.is_whole:
            deviations = [column.deviation for column in columns[1:]]
            sampling_error = (distance if sketches else 1) / math.sqrt(_count_effective_rows(expected))
            tolerance = (0.05 + 0.15 * distance + sampling_error / 2) * expected.deviation
            is_stale = actual.deviation < min(deviations) and (
                self._predates_model() or actual.deviation < _STALE_DEVIATION_RATIO * expected.deviation
            )
            comparison = Numeric(actual.deviation, deviations, tolerance)
            is_uncertain = context.is_reseeded and not (is_stale and not context.round_difference)
            yield mark_uncertain(self._observe_statistic("standard deviation", actual, comparison), is_uncertain)

    def _predates_model(self) -> bool:
        """Return True if only the run's table was written before its last training ended."""
        ages = zip((self._table, *self._twins), self._context.seconds_since_training, strict=False)
        is_earlier = [table.age > seconds for table, seconds in ages]
        return bool(is_earlier) and is_earlier[0] and not any(is_earlier[1:])

    def _observe_statistic(self, statistic: str, column: ColumnSummary, comparison: Numeric) -> Observation:
        return Observation(
            Code.OUTPUT_VALUES_CHANGED,
            comparison,
            template="column_statistic",
            actual=comparison.actual,
            expected=[*comparison.expected],
            location=get_display_path(self._table.name),
            follows_model=True,
            column=column.name,
            statistic=statistic,
            predates_model=self._predates_model(),
        )

    def _observe_values(
        self, columns: list[ColumnSummary], sketches: Sketches, key: KeyName, comparison: Comparison
    ) -> Observation:
        actual, expected = columns[:2]
        return Observation(
            Code.OUTPUT_VALUES_CHANGED,
            comparison,
            actual=None if actual.is_text else {"mean": actual.mean, "deviation": actual.deviation},
            expected=None if actual.is_text else {"mean": expected.mean, "deviation": expected.deviation},
            location=get_display_path(self._table.name),
            follows_model=isinstance(comparison, Numeric),
            column=actual.name,
            key=key if sketches else None,
            is_permuted=_are_equal(columns, [], 0, 1),
            rms_difference=_measure_rms_difference(columns, sketches, 0, 1),
        )


def _get_sketches(keys: list[Key], column: ColumnSummary) -> Sketches:
    """Return the sketch of `column` under each of `keys`, or none if one is missing."""
    name = column.name, column.is_text
    sums = [sketch.sums for key in keys for sketch in key.sketches if (sketch.column, sketch.is_text) == name]
    return list(map(unpack_sketch, sums)) if len(sums) == len(keys) else []


def _measure_rms_difference(columns: list[ColumnSummary], sketches: Sketches, index_a: int, index_b: int) -> float:
    """Return the root mean square of two columns' differences by row. Without `sketches`, return a lower bound."""
    column_a, column_b = columns[index_a], columns[index_b]
    bound = math.hypot(column_a.mean - column_b.mean, column_a.deviation - column_b.deviation)
    if not sketches:
        return bound
    return max(bound, math.dist(sketches[index_a], sketches[index_b]) / math.sqrt(column_a.count))


def _are_equal(columns: list[ColumnSummary], sketches: Sketches, index_a: int, index_b: int) -> bool:
    """Compare two columns up to the digits that were written, and the precision of a float32."""
    column_a, column_b = columns[index_a], columns[index_b]
    magnitude = math.hypot(column_a.mean, column_a.deviation)
    min_rounding, max_rounding = sorted((column_a.rounding, column_b.rounding))
    rounding = max_rounding if max_rounding > 2 * min_rounding else 0
    tolerance = 1e-12 * magnitude if column_a.is_whole and column_b.is_whole else 1e-6 * magnitude + rounding
    return _measure_rms_difference(columns, sketches, index_a, index_b) <= tolerance


def _count_effective_rows(column: ColumnSummary) -> float:
    """Return how many rows determine the deviation. For a rare class, those are the rows of that class."""
    return column.count * (column.deviation / column.reach) ** 2 if column.reach else 0
