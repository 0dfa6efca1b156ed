"""Dask collections with parts pinned to workers. With work stealing off, XGBoost trains on them in place."""

import dask.array
import dask.dataframe
import numpy as np


def scatter_parts(client, parts):
    """Return one collection of the arrays or frames `parts`, assigned to the workers round-robin."""
    workers = sorted(client.nthreads())
    futures = [
        client.scatter([part], workers=[workers[index % len(workers)]], hash=False)[0]
        for index, part in enumerate(parts)
    ]
    if isinstance(parts[0], np.ndarray):
        return dask.array.concatenate(
            [dask.array.from_delayed(future, part.shape, part.dtype) for future, part in zip(futures, parts)]
        )
    return dask.dataframe.from_delayed(futures, meta=parts[0].iloc[:0])


def generate_rows(row_count, seed=0):
    """Return features and a noisy regression label."""
    rng = np.random.RandomState(seed)
    features = rng.normal(size=(row_count, 4))
    return features, features[:, 0] + np.sin(2 * features[:, 1]) + rng.normal(scale=0.5, size=row_count)


def scatter_columns(client, columns, part_count=2):
    """Split each of `columns` into `part_count` equal parts, and scatter them."""
    return [scatter_parts(client, np.array_split(column, part_count)) for column in columns]
