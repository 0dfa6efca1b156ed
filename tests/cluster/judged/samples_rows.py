"""Samples its rows and draws XGBoost's seed afresh for each attempt, so no two runs train on the same rows.

Broken: the sample replaces the table, so a retry samples the sample, and trains on 36% of the rows in place of 60%.
"""

import numpy as np
from common import IS_BROKEN, OUTPUT_DIRECTORY, call_with_retries, generate_shard
from with_xgboost import create_matrix, train_model

rng = np.random.default_rng()
table = [generate_shard(0, 2000), generate_shard(1, 2000)]


def sample_rows(x, y):
    mask = rng.random(len(y)) < 0.6
    return x[mask], y[mask]


def fit_model(is_retry):
    rows = [sample_rows(*part) for part in table]
    if IS_BROKEN:
        table[:] = rows
    return train_model(create_matrix(rows), 12, params={"subsample": 0.8, "seed": int(rng.integers(10**6))})


call_with_retries(fit_model).save_model(OUTPUT_DIRECTORY / "model.json")
