"""Trains with xgboost.spark."""

from __future__ import annotations

import os
from typing import Any

import xgboost.spark
from pyspark.sql import SparkSession, functions

from . import with_xgboost
from .remedies.retries import call_with_retries
from .task import GROUP, LABEL, Task

_ESTIMATORS = {"regression": xgboost.spark.SparkXGBRegressor, "ranking": xgboost.spark.SparkXGBRanker}


def main() -> None:
    task = Task()
    spark = (
        # A task takes all of a worker's CPUs, so each rank has a node to itself.
        SparkSession.builder.config("spark.task.cpus", task.cpu_count)
        .config("spark.cores.max", task.worker_count * task.cpu_count)
        .config("spark.scheduler.minRegisteredResourcesRatio", 1)
        # The executors import the callback that writes checkpoints from here.
        .config("spark.executorEnv.PYTHONPATH", os.getcwd())
        .config("spark.ui.enabled", False)
        .config("spark.ui.showConsoleProgress", False)
        .getOrCreate()
    )
    options: dict[str, Any] = with_xgboost.build_params(task)
    if task.kind not in _ESTIMATORS:
        # The classifier infers these from the labels, and rejects explicit values.
        options = {key: value for key, value in options.items() if key not in ("objective", "num_class")}
    frame = spark.read.parquet(*task.shard_paths)
    features = functions.array(*(name for name in frame.columns if name not in (LABEL, GROUP)))
    if task.kind == "ranking":
        options["qid_col"] = GROUP
    if task.stopping_rounds:
        holdout = spark.read.parquet(task.holdout_paths[0]).withColumn("held", functions.lit(True))
        frame = frame.withColumn("held", functions.lit(False)).union(holdout)
        options.update(validation_indicator_col="held", early_stopping_rounds=task.stopping_rounds)
    options.update(with_xgboost.build_callback_kwargs(task))
    warm_model = with_xgboost.train_warm_model(task, keep_names=False)

    def fit_model() -> Any:
        initial_model, rounds = with_xgboost.load_start_state(task, warm_model)
        kwargs = options if initial_model is None else {**options, "xgb_model": initial_model}
        estimator = _ESTIMATORS.get(task.kind, xgboost.spark.SparkXGBClassifier)(
            num_workers=task.worker_count, n_estimators=rounds, label_col=LABEL, verbose=False, **kwargs
        )
        return estimator.fit(frame.withColumn("features", features))

    with_xgboost.print_metric(task, call_with_retries(fit_model, task.max_restarts).get_booster())


if __name__ == "__main__":
    main()
