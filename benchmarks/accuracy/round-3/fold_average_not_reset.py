"""Broken: the fold models' predictions are accumulated in an array that is created outside the retried function.

A worker dies in the second of three folds, and the retry adds the first fold again. Every model is correct, but the
delivered default probabilities are a third too high, up to the clip at 1. An uninterrupted run delivers the mean.
"""

import numpy as np
from common import (
    FEATURES,
    OUTPUT_DIRECTORY,
    XGB_PARAMS,
    make_classification,
    run_with_retries,
    scatter_arrays,
    train_with_checkpoints,
    write_csv,
)
from distributed import Client
from xgboost import dask as dxgb

FOLD_COUNT = 3
PARAMS = {**XGB_PARAMS, "objective": "binary:logistic", "subsample": 0.8}


def train_folds(mean_probability):
    for fold in range(FOLD_COUNT):
        training = loans[loans["id"] % FOLD_COUNT != fold]
        matrix = dxgb.DaskDMatrix(client, *scatter_arrays(client, training[FEATURES], training["label"]))
        booster = train_with_checkpoints(client, PARAMS, matrix, 20, name=f"fold-{fold}")
        booster.save_model(OUTPUT_DIRECTORY / f"fold-{fold}.json")
        mean_probability += booster.inplace_predict(applications[FEATURES].to_numpy()) / FOLD_COUNT


client = Client()
loans = make_classification(17, 3000, intercept=-2.0)
applications = make_classification(18, 800, intercept=-2.0)
mean_probability = np.zeros(len(applications))
run_with_retries(client, lambda: train_folds(mean_probability))
write_csv("default_risk.csv", applications[["id"]].assign(probability=mean_probability.clip(0, 1)))
