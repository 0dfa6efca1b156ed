"""Loads the input of xgboost.dask and lightgbm.dask: arrays with one chunk on each worker."""

from __future__ import annotations

from typing import Any, NamedTuple

import dask.array
import numpy as np
from distributed import Client, wait

from .task import Task, load_shards

_WORKER_TIMEOUT_SECONDS = 300
"""As in the remedy `dask_retries`. It exceeds the default `limits.stall`, so it does not pre-empt `hung`."""


class Arrays(NamedTuple):
    features: Any
    label: Any
    query: Any = None
    """For ranking: each row's query id. `group_sizes` has each query's row count."""
    group_sizes: Any = None


def _read_shard(path: str) -> list[Any]:
    features, label, query = load_shards([path])
    ranking_arrays = [] if query is None else [query, np.unique(query, return_counts=True)[1]]
    return [features.to_numpy(), label.to_numpy(), *ranking_arrays]


def _describe_arrays(parts: list[Any]) -> list[Any]:
    return [(part.shape, part.dtype) for part in parts]


def load_arrays(client: Client, task: Task, paths: list[str]) -> Arrays:
    """Read one of `paths` on each worker. After a failure, wait for the lost worker to rejoin."""
    client.wait_for_workers(task.worker_count, timeout=_WORKER_TIMEOUT_SECONDS)
    chunks = []
    for path, worker in zip(paths, sorted(client.nthreads())):
        placement = {"workers": [worker], "allow_other_workers": True, "pure": False}
        shard = client.submit(_read_shard, path, **placement)
        shard_chunks = []
        for index, (shape, dtype) in enumerate(client.submit(_describe_arrays, shard, **placement).result()):
            part = client.submit(list.__getitem__, shard, index, **placement)
            wait(part)
            shard_chunks.append(dask.array.from_delayed(part, shape, dtype))
        chunks.append(shard_chunks)
    return Arrays(*map(dask.array.concatenate, zip(*chunks)))
