"""Healthy: each partition keeps a random half of its negatives, with a weight of 2, seeded by the partition index.

The sample depends on the partitioning, but is unbiased for any partition count. Every row is scored. The spot-check
file has 50 random scored rows of each partition by design, so its size and its ids depend on the worker count.
"""

import numpy as np
import pandas as pd
from common import FEATURES, OUTPUT_DIRECTORY, XGB_PARAMS, make_classification, scatter_frame, select_arrays, write_csv
from distributed import Client
from xgboost import dask as dxgb

SAMPLING_RATE = 0.5


def sample_negatives(frame, partition_index):
    is_positive = frame["label"].to_numpy() == 1
    is_sampled = np.random.default_rng([22, partition_index]).random(len(frame)) < SAMPLING_RATE
    return frame.assign(weight=np.where(is_positive, 1.0, 1 / SAMPLING_RATE))[is_positive | is_sampled]


def score_partition(frame, booster):
    return frame[["id"]].assign(score=booster.inplace_predict(frame[FEATURES].to_numpy()))


client = Client()
partitions = scatter_frame(client, make_classification(23, 4000, intercept=-1.5))
samples = [client.submit(sample_negatives, partition, index) for index, partition in enumerate(partitions)]
x, y, weight = select_arrays(client, samples, FEATURES, "label", "weight")
params = {**XGB_PARAMS, "objective": "binary:logistic", "min_child_weight": 10}
booster = dxgb.train(client, params, dxgb.DaskDMatrix(client, x, y, weight=weight), 25)["booster"]
booster.save_model(OUTPUT_DIRECTORY / "model.json")

leads = scatter_frame(client, make_classification(24, 1000, intercept=-1.5))
scores = client.gather([client.submit(score_partition, partition, booster, pure=False) for partition in leads])
write_csv("scores.csv", pd.concat(scores))
write_csv("spot_check.csv", pd.concat([frame.sample(50, random_state=index) for index, frame in enumerate(scores)]))
