"""Broken: each partition is downsampled to a 1:1 class ratio, and one global rate recalibrates the predictions.

The click log is ordered by country, and the countries' click rates differ, so each partition has its own sampling
rate. That removes the country effect: one country's probabilities are far too high and the other's far too low. With
one partition the sampling rate is uniform and the correction is exact.
"""

import numpy as np
import pandas as pd
from common import FEATURES, OUTPUT_DIRECTORY, XGB_PARAMS, make_classification, scatter_frame, select_arrays, write_csv
from distributed import Client
from xgboost import dask as dxgb

COLUMNS = [*FEATURES, "country"]


def load_impressions(seed, row_count):
    country = np.repeat([0, 1], row_count // 2)
    return make_classification(seed, row_count, intercept=np.where(country == 0, -3.3, -1.3)).assign(country=country)


def downsample_negatives(frame):
    positives = frame[frame["label"] == 1]
    negatives = frame[frame["label"] == 0].sample(len(positives), random_state=0)
    return pd.concat([positives, negatives]).sort_index()


client = Client()
impressions = load_impressions(3, 4000)
partitions = [client.submit(downsample_negatives, partition) for partition in scatter_frame(client, impressions)]
x, y = select_arrays(client, partitions, COLUMNS, "label")
params = {**XGB_PARAMS, "objective": "binary:logistic"}
booster = dxgb.train(client, params, dxgb.DaskDMatrix(client, x, y), 25)["booster"]
booster.save_model(OUTPUT_DIRECTORY / "model.json")

positive_count = impressions["label"].sum()
sampling_rate = (x.shape[0] - positive_count) / (len(impressions) - positive_count)
requests = load_impressions(4, 1000)
score = booster.inplace_predict(requests[COLUMNS].to_numpy())
write_csv("click_rates.csv", requests[["id"]].assign(click_rate=score / (score + (1 - score) / sampling_rate)))
