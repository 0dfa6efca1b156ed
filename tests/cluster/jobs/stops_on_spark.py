"""Cancels one training, and finishes another."""

import contextlib
import os
import threading
import time
from pathlib import Path

import xgboost
from pyspark.sql import SparkSession
from xgboost.spark import SparkXGBRegressor

MARKER_PATH = Path(os.environ["WINDTHROW_SHARED"], "crawling")


class SleepCallback(xgboost.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        MARKER_PATH.touch()
        time.sleep(0.2)


def train_model(**params):
    SparkXGBRegressor(features_col="x", label_col="id", num_workers=2, **params).fit(frame)


def cancel_training():
    while not MARKER_PATH.exists():
        time.sleep(0.05)
    spark.sparkContext.cancelAllJobs()


spark = SparkSession.builder.getOrCreate()
frame = spark.range(400, numPartitions=2).selectExpr("array(double(id % 7), double(id % 11)) as x", "id")
threading.Thread(target=cancel_training, daemon=True).start()
with contextlib.suppress(Exception):
    train_model(n_estimators=10_000, max_depth=2, callbacks=[SleepCallback()])
train_model(n_estimators=5, max_depth=3)
