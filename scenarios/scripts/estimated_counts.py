"""Compares the rows that a three-class model records for each leaf with the training rows that reach it."""

import lightgbm
import numpy as np
from distributed import Client
from shards import generate_rows, save_result, scatter_shards

client = Client()
features, value = generate_rows(0, 2000)
label, worker_count = np.digitize(value, [-0.5, 0.5]), len(client.nthreads())
shards = zip(np.split(features, worker_count), np.split(label, worker_count))
booster = lightgbm.DaskLGBMClassifier(n_estimators=10, num_leaves=4).fit(*scatter_shards(client, shards)).booster_

lines = [line.partition("=") for line in booster.model_to_string().splitlines()]
recorded_counts = [int(count) for key, _, counts in lines if key == "leaf_count" for count in counts.split()]
true_counts = np.concatenate([np.bincount(leaves) for leaves in booster.predict(features, pred_leaf=True).T])
save_result("a leaf's recorded rows", recorded_counts, "counting them", true_counts)
