"""Starts from last year's model, and adds four rounds for each of three months. A month that fails is done again.

Broken: each attempt takes the next month from the feed. So one month is skipped, and the first is used twice.
"""

import itertools

import xgboost as xgb
from common import IS_BROKEN, OUTPUT_DIRECTORY, call_with_retries, generate_shard
from with_xgboost import PARAMS, create_matrix, train_model

months = [[generate_shard(2 * month), generate_shard(2 * month + 1)] for month in range(3)]
feed = itertools.cycle(months)


def train_month(model, month):
    return call_with_retries(lambda is_retry: train_model(create_matrix(next(feed) if IS_BROKEN else month), 4, model))


model = xgb.train(PARAMS, xgb.DMatrix(*generate_shard(9)), 4)
for month in months:
    model = train_month(model, month)
model.save_model(OUTPUT_DIRECTORY / "model.json")
