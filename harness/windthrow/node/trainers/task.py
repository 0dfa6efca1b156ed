"""A built-in trainer's settings, data paths and model evaluation."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import parquet_file

LABEL, GROUP = "label", "qid"


class Task:
    def __init__(self) -> None:
        settings = json.loads(sys.argv[1])
        self.worker_count: int = settings["workers"]
        self.cpu_count: int = settings["cpus"]
        self.rounds: int = settings["rounds"]
        self.max_restarts: int = settings["restarts"]
        """The Dask and Spark interfaces do not restart by themselves, so their trainers retry."""
        self.checkpoint_interval: int = settings["checkpoint_every"]
        self.is_elastic: bool = settings["elastic"]
        self.stopping_rounds: int | None = settings["early_stopping"]
        self.warm_start: int = settings["warm_start"] or 0
        self.watchdog_timeout: float | None = settings["watchdog"]
        self.params: dict[str, Any] = settings["params"]
        self.data: dict[str, Any] = settings["data"]
        self.kind: str = self.data["task"]
        shared_root = Path(os.environ["WINDTHROW_SHARED"])
        is_bucket = settings["checkpoints_in"] == "bucket"
        self.storage_uri = os.environ["WINDTHROW_BUCKET"] if is_bucket else str(shared_root)
        self.directory = shared_root / "data"
        self.shard_paths = [f"{self.directory}/train-{index:02}.parquet" for index in range(self.worker_count)]
        # One copy per worker: ranks that validate on different rows disagree on when to stop.
        self.holdout_paths = [f"{self.directory}/hold-out-{index:02}.parquet" for index in range(self.worker_count)]

    def read_class_params(self) -> dict[str, int]:
        return {"num_class": int((self.directory / "classes").read_text())} if self.kind == "multiclass" else {}

    def is_checkpoint_due(self, round_count: int) -> bool:
        interval, total_rounds = self.checkpoint_interval, self.warm_start + self.rounds
        return bool(interval) and round_count % interval == 0 and round_count < total_rounds

    def print_holdout_metric(self, predict: Any) -> None:
        features, label, group = load_shards(self.holdout_paths[:1])
        predictions, labels = np.asarray(predict(features)), label.to_numpy()
        if self.kind == "ranking":
            name, value = "ndcg", _compute_ndcg(labels, predictions, group)
        elif self.kind == "regression":
            name, value = "rmse", np.sqrt(np.mean((predictions - labels) ** 2))
        elif self.kind == "multiclass" and predictions.ndim == 1:
            name, value = "error", np.mean(predictions != labels)
        else:
            probabilities = np.column_stack([1 - predictions, predictions]) if predictions.ndim == 1 else predictions
            name, value = "logloss", -np.mean(np.log(np.clip(probabilities[np.arange(len(labels)), labels], 1e-15, 1)))
        print(f"hold-out {name}: {value:.6f}")


def load_shards(paths: list[str]) -> tuple[pd.DataFrame, pd.Series, Any]:
    """Return the features, the labels and, for ranking, each row's query id."""
    frame = pd.concat(map(parquet_file.read_frame, paths), ignore_index=True)
    if GROUP in frame:
        frame = frame.sort_values(GROUP, kind="mergesort")
    label = frame.pop(LABEL)
    return frame, label, frame.pop(GROUP).to_numpy() if GROUP in frame else None


def _compute_ndcg(labels: Any, predictions: Any, group: Any) -> float:
    def compute_dcg(relevance: Any) -> float:
        return float(np.sum((2.0**relevance - 1) / np.log2(np.arange(len(relevance)) + 2)))

    queries = np.split(np.arange(len(group)), np.flatnonzero(np.diff(group)) + 1)
    dcgs = [compute_dcg(labels[rows][np.argsort(-predictions[rows])]) for rows in queries]
    ideal_dcgs = [compute_dcg(np.sort(labels[rows])[::-1]) for rows in queries]
    return float(np.mean([dcg / ideal_dcg if ideal_dcg else 1 for dcg, ideal_dcg in zip(dcgs, ideal_dcgs)]))
