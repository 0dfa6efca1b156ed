"""Healthy: a null-importance test deliberately trains one model on labels that are permuted within each partition.

The partitions are identically distributed, so that is a valid null distribution. The null model only sets the gain
threshold and is discarded. The delivered model is trained on the true labels and the three informative features.
"""

import lightgbm as lgb
import numpy as np
from common import FEATURES, LGB_PARAMS, OUTPUT_DIRECTORY, make_regression, scatter_frame, select_arrays, write_json
from distributed import Client


def permute_labels(frame, partition_index):
    return frame.assign(label=np.random.default_rng([25, partition_index]).permutation(frame["label"].to_numpy()))


def train_booster(partitions, columns):
    return lgb.DaskLGBMRegressor(**LGB_PARAMS).fit(*select_arrays(client, partitions, columns, "label")).booster_


client = Client()
partitions = scatter_frame(client, make_regression(26, 3000))
permuted = [client.submit(permute_labels, partition, index) for index, partition in enumerate(partitions)]
gains = train_booster(partitions, FEATURES).feature_importance("gain")
null_gains = train_booster(permuted, FEATURES).feature_importance("gain")
selected = [name for name, gain in zip(FEATURES, gains, strict=True) if gain > null_gains.max()]
train_booster(partitions, selected).save_model(OUTPUT_DIRECTORY / "model.txt")
write_json("features.json", {"selected": selected, "gain_threshold": float(null_gains.max())})
