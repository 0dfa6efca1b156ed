"""Helpers for the lightgbm.dask scripts: shards pinned to workers, and a result file for `verify`."""

import json
import os
from pathlib import Path

import dask.array
import numpy as np
from distributed import wait


def generate_rows(seed, row_count=1000):
    """Return four features and a label."""
    rng = np.random.RandomState(seed)
    features = rng.normal(size=(row_count, 4))
    return features, features[:, 0] + np.sin(2 * features[:, 1]) + rng.normal(scale=0.3, size=row_count)


def scatter_shards(client, shards):
    """Return a Dask array for each component of `shards`, such as the features, with one shard on each worker."""

    def scatter_chunk(part, worker):
        future = client.scatter(part, workers=[worker], hash=False)
        wait(future)
        return dask.array.from_delayed(future, part.shape, part.dtype, meta=part[:0])

    workers = sorted(client.nthreads())
    return tuple(dask.array.concatenate(list(map(scatter_chunk, parts, workers))) for parts in zip(*shards))


def save_result(description, actual, source, expected):
    """Save `actual` for as_expected.py, with the `expected` value that `source` gives."""
    actual, expected = np.ravel(actual).tolist(), np.ravel(expected).tolist()
    Path(os.environ["WINDTHROW_SHARED"], "result.json").write_text(json.dumps([description, actual, source, expected]))
