"""Generates or reads the data, and writes one Parquet shard per worker and a holdout to the shared directory."""

from __future__ import annotations

import os
import sys
from typing import Any

import numpy as np
from pandas import DataFrame, qcut

from . import csv_file, parquet_file
from .encoding import encode_columns
from .task import GROUP, LABEL, Task

_QUERY_SIZE = 10


def generate_data(data: dict[str, Any]) -> DataFrame:
    rng = np.random.RandomState(data["seed"])
    x = rng.normal(size=(data["rows"], data["features"])).astype("float32")
    signal = x[:, 0] + np.sin(2 * x[:, 1]) + 0.5 * x[:, 2] * x[:, 3] + rng.normal(scale=0.5, size=len(x))
    frame = DataFrame(x, columns=[f"x{index}" for index in range(x.shape[1])])
    class_count = {"binary": 2, "multiclass": data["classes"], "ranking": 4}.get(data["task"])
    frame[LABEL] = qcut(signal, class_count, labels=False) if class_count else signal
    if data["task"] == "ranking":
        frame[GROUP] = np.arange(len(frame)) // _QUERY_SIZE
    return frame


def read_data(data: dict[str, Any]) -> DataFrame:
    reader = csv_file if csv_file.is_csv(data["path"]) else parquet_file
    features, label, group = encode_columns(reader.read_columns(data["path"], data["label"]), data)
    # The libraries reject many characters in feature names, so the columns are numbered.
    frame = DataFrame({f"x{index}": np.asarray(values, "float32") for index, values in enumerate(features)})
    frame[LABEL] = np.asarray(label, "int64" if data["task"] in ("binary", "multiclass") else "float64")
    if group is not None:
        frame[GROUP] = np.asarray(group, "int64")
    return frame


def split_data(frame: DataFrame, layout: str, worker_count: int, seed: int) -> tuple[list[DataFrame], DataFrame]:
    """Split `frame` into shards and a holdout. A query's rows stay together."""
    row_units = frame[GROUP] if GROUP in frame else frame.index.to_series()
    labels = frame[LABEL].groupby(row_units).mean().sample(frac=1, random_state=seed)
    if len(labels) < 5 * worker_count:
        raise ValueError(f"{len(labels)} rows or queries are too few for {worker_count} workers")
    holdout, labels = labels.iloc[: len(labels) // 5], labels.iloc[len(labels) // 5 :]
    units = (labels.sort_values(kind="mergesort") if layout == "label_sorted" else labels).index.to_numpy()
    if layout == "skewed":
        first_size = min(len(units) * 9 // 10, len(units) - worker_count + 1)
        parts = [units[:first_size], *np.array_split(units[first_size:], worker_count - 1)]
    elif layout == "one_empty":
        parts = [*np.array_split(units, worker_count - 1), units[:0]]
    else:
        parts = np.array_split(units, worker_count)
    if layout == "class_missing":
        is_moved = labels.loc[parts[-1]].to_numpy() == labels.max()
        parts[0], parts[-1] = np.concatenate([parts[0], parts[-1][is_moved]]), parts[-1][~is_moved]

    def select_rows(unit_ids: Any) -> DataFrame:
        part = frame[row_units.isin(unit_ids)]
        return (part.sort_values(GROUP, kind="mergesort") if GROUP in frame else part).reset_index(drop=True)

    return [select_rows(part) for part in parts], select_rows(holdout.index)


def main() -> None:
    task = Task()
    try:
        frame = read_data(task.data) if task.data["path"] else generate_data(task.data)
        shards, holdout = split_data(frame, task.data["layout"], task.worker_count, task.data["seed"])
    except ValueError as error:
        prefix = f"{os.path.basename(task.data['path'])}: " if task.data["path"] else ""
        sys.exit(f"bad input: {prefix}{' '.join(str(error).split())}")
    task.directory.mkdir()
    for path, shard in zip(task.shard_paths, shards):
        shard.to_parquet(path)
    for path in task.holdout_paths:
        holdout.to_parquet(path)
    (task.directory / "classes").write_text(str(int(frame[LABEL].max()) + 1))


if __name__ == "__main__":
    main()
