"""Parameters, datasets and callbacks for all LightGBM trainers."""

from __future__ import annotations

from typing import Any

import lightgbm
import numpy as np

from .remedies.lightgbm_watchdog import create_lightgbm_watchdog
from .task import Task, load_shards

_OBJECTIVES = {"regression": "regression", "binary": "binary", "multiclass": "multiclass", "ranking": "lambdarank"}


def build_params(task: Task) -> dict[str, Any]:
    # By default LightGBM benchmarks two histogram methods and uses the faster, which is nondeterministic.
    defaults = {} if "force_row_wise" in task.params else {"force_col_wise": True}
    return {"objective": _OBJECTIVES[task.kind], "verbose": -1, **defaults, **task.read_class_params(), **task.params}


def load_dataset(paths: list[str]) -> lightgbm.Dataset:
    features, label, group = load_shards(paths)
    group_sizes = None if group is None else np.unique(group, return_counts=True)[1]
    return lightgbm.Dataset(features, label, group=group_sizes, free_raw_data=False)


def train_warm_model(task: Task) -> lightgbm.Booster | None:
    rounds = task.warm_start
    return lightgbm.train(build_params(task), load_dataset(task.shard_paths), rounds) if rounds else None


def create_callbacks(task: Task) -> list[Any]:
    stop_callbacks = [lightgbm.early_stopping(task.stopping_rounds, verbose=False)] if task.stopping_rounds else []
    return [*(create_lightgbm_watchdog(task.watchdog_timeout) if task.watchdog_timeout else []), *stop_callbacks]
