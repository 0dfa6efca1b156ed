"""The single-process reference: is a distributed model as good as one process's, on the same rows and configuration?

One reference of a few rounds screens the model, so a healthy job pays little. Only a suspect model is compared with
full-length references, which differ in their seeds and bins until `Losses.is_worse` decides.

If the capture has all rows, the losses are on those. If it is a sample, the references train on most of it, and two
models must match them: the job's, on the remaining rows, which shows defects that need many rows; and one that forked
ranks train on the same sample, which shows the defects that more rows would hide.
"""

from __future__ import annotations

import contextlib
import math
from functools import partial
from typing import Any, Callable, Iterator

import numpy as np

from ..capture.store import CaptureError
from ..capture.table import Table
from ..probe.loss import measure_loss, select_loss
from ..protocol.replay import Losses, ReferenceCompared, ReplayTask
from .attempt import CapturedAttempt
from .library import Recipe, Replayer, Score
from .processes import run_forked

_MIN_SCREENING_ROUNDS = 10
_SCREENING_SHARE = 0.1
"""Of the training's own work, which is its cells times its rounds."""
_HOLDOUT_PERIOD = 5
_RANK_TIMEOUT = 60
_MIN_SORTED_SHARE = 0.1
_MAX_OPTIONS, _SHUFFLE_COUNT = 16, 5


class Reference:
    """Trains `recipe` on `table` in one process, and measures losses on `test_table`."""

    def __init__(self, replayer: Replayer, recipe: Recipe, table: Table, test_table: Table | None = None) -> None:
        self.replayer, self.recipe, self.table, self.test_table = replayer, recipe, table, test_table or table
        self._margins: list[Any] = []

    def with_recipe(self, **fields: Any) -> Reference:
        return Reference(self.replayer, self.recipe._replace(**fields), self.table, self.test_table)

    def compare(self, margins: Any, max_references: float = math.inf) -> Losses:
        """Compare the loss of `margins` with as many references as it takes."""
        name, score = self._compute_loss(margins)
        sign = -1 if score.is_maximized else 1
        offset = self.test_table.columns.get("margin", 0)
        # The noise breaks ties in a ranking, whose rows may be sorted by label.
        noise = np.random.RandomState(0).normal(scale=1e-4, size=margins.shape)
        constant = offset + (self.get_margins(0) - offset).mean(0) + noise
        losses = Losses(name, score.is_maximized, sign * score.value, [], sign * self._compute_loss(constant)[1].value)
        while not losses.references or (losses.is_worse is None and len(losses.references) < max_references):
            losses.references.append(sign * self._compute_loss(self.get_margins(len(losses.references)))[1].value)
        if not math.isfinite(losses.references[0]):
            raise CaptureError(f"its {name} is not finite in one process")
        return losses

    def train_ranks(self, ranks: Any, timeout: float = _RANK_TIMEOUT) -> Any:
        """Return the margins of a model that forked ranks train. `ranks` assigns each row to one."""
        shards = [self.table.take_rows(ranks == rank) for rank in np.unique(ranks)]

        def coordinate_ranks() -> Any:
            with self.replayer.open_network(len(shards)) as networks:
                train = partial(self.replayer.train, self.recipe)
                calls = [partial(train, shard, self.test_table, network) for shard, network in zip(shards, networks)]
                return run_forked(calls, timeout)[0]

        # A tracker's thread must not outlive its ranks.
        return run_forked([coordinate_ranks], 2 * timeout)[0]

    def get_margins(self, seed: int) -> Any:
        if seed == len(self._margins):
            shard_rows = self.table.row_count // len(np.unique(self.table.columns["rank"]))
            variants = self.recipe.rank_params or [self.recipe.params]
            # The first reference has the job's own seed.
            params = self.replayer.vary_params(variants[seed % len(variants)], seed, shard_rows)
            recipe = self.recipe._replace(params=params, config=None) if seed else self.recipe
            # Some random numbers depend only on a row's index.
            table = (
                self.table.take_rows(np.argsort(self.table.draw_positions(seed), kind="stable")) if seed else self.table
            )
            self._margins.append(self.replayer.train(recipe, table, self.test_table))
        return self._margins[seed]

    def _compute_loss(self, margins: Any) -> tuple[str, Score]:
        if not self.recipe.objective:
            name, score = self.replayer.compute_loss(self.recipe.params, self.test_table, np.nan_to_num(margins))
            return name, score if np.isfinite(margins).all() else score._replace(value=math.nan)
        loss = measure_loss(name := select_loss("custom"), self.test_table.get_targets(margins), margins)
        return name, Score(math.nan if loss is None or loss.value is None else loss.value, False)


def compare_with_reference(attempt: CapturedAttempt, task: ReplayTask, timeout: float) -> Iterator[ReferenceCompared]:
    table, recipe, start_round = attempt.table, attempt.build_recipe(attempt.outcome), attempt.outcome.start_round
    is_held_out = table.columns["key"] % _HOLDOUT_PERIOD == 0
    tables = (table.take_rows(~is_held_out), table.take_rows(is_held_out)) if table.is_sample else (table, table)
    reference = Reference(attempt.replayer, recipe, *tables)
    share = _SCREENING_SHARE * (1 << 32) / table.max_key / (2 if table.is_sample else 1)
    round_count = max(int(task.free_work / table.features.size), int(share * recipe.round_count), _MIN_SCREENING_ROUNDS)
    screen = reference.with_recipe(round_count=round_count) if round_count < recipe.round_count else reference

    def predict(rounds: Reference) -> Any:
        return attempt.replayer.predict(attempt.model, rounds.test_table, start_round + rounds.recipe.round_count)

    losses = _confirm_harm(screen, reference, predict)
    if screen is not reference and not losses.is_worse and screen.compare(predict(reference), 1).is_worse is None:
        losses = reference.compare(predict(reference))  # it may diverge after the screened rounds
    if table.is_sample and not losses.is_worse:
        ranks = reference.table.columns["rank"]
        losses = _confirm_harm(screen, reference, lambda rounds: rounds.train_ranks(ranks, timeout))
    report = ReferenceCompared(task.subject, losses, table.row_count, table.is_sample)
    if losses.is_worse:
        with contextlib.suppress(CaptureError):
            _find_cause(screen, report)
    yield report


def _confirm_harm(screen: Reference, reference: Reference, get_margins: Callable[[Reference], Any]) -> Losses:
    losses = screen.compare(margins := get_margins(screen), max_references=1)
    if losses.is_worse is None:
        return reference.compare(margins if screen is reference else get_margins(reference))
    return losses


def _find_cause(reference: Reference, report: ReferenceCompared) -> None:
    """Repeat the training on forked ranks with one change at a time, until the harm disappears."""
    table, params = reference.table, reference.recipe.params
    ranks = table.columns["rank"]

    def is_harmed(variant: Reference, layout: Any) -> bool:
        return bool(variant.compare(variant.train_ranks(layout)).is_worse)

    def does_shuffling_help(count: int) -> bool:
        return not any(is_harmed(reference, table.draw_positions(seed) % (ranks.max() + 1)) for seed in range(count))

    if not is_harmed(reference, ranks):
        return
    if (column := _find_sort_column(table)) and does_shuffling_help(1):
        report.sorted_by = column
        return
    for name in reference.replayer.list_options(params)[:_MAX_OPTIONS]:
        with contextlib.suppress(CaptureError):
            other_params = {key: params[key] for key in params if key != name}
            if not is_harmed(reference.with_recipe(params=other_params, config=None, rank_params=()), ranks):
                report.parameter = name
                return
    # Shards that look random may differ from a shuffled layout only by chance.
    if not column and does_shuffling_help(_SHUFFLE_COUNT):
        report.sorted_by = "something else"


def _find_sort_column(table: Table) -> str:
    """Return the column whose order the shards explain best, or "" if they explain none."""
    ranks = np.unique(table.columns["rank"], return_inverse=True)[1]

    def measure_share(values: Any) -> float:
        order = np.searchsorted(np.sort(values), values)
        shard_means = np.bincount(ranks, order) / np.bincount(ranks)
        return float(shard_means[ranks].var() / order.var()) if order.var() else 0

    shares = {"": _MIN_SORTED_SHARE}
    if "label" in table.columns:
        shares["the label"] = measure_share(table.columns["label"].reshape(table.row_count, -1)[:, 0])
    for column in range(min(table.features.shape[1], 1000)):
        shares[f"`{table.get_name(column)}`"] = measure_share(table.get_values(column))
    return max(shares, key=shares.__getitem__)
