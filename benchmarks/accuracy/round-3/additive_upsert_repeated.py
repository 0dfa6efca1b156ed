"""Broken: each sales channel's forecast is added to the planning table by an upsert that is not idempotent.

The driver dies while it trains the second channel. The retry adds the first channel again, so each product's demand
is about 50% too high. An uninterrupted run adds each channel once.
"""

import sqlite3
from contextlib import closing

from common import FEATURES, OUTPUT_DIRECTORY, XGB_PARAMS, make_regression, scatter_arrays, train_with_checkpoints
from distributed import Client
from xgboost import dask as dxgb

CHANNEL_SEEDS = {"retail": 13, "online": 14}
UPSERT = "INSERT INTO demand VALUES (?, ?) ON CONFLICT (product_id) DO UPDATE SET units = units + excluded.units"


def add_demand(product_ids, units):
    with closing(sqlite3.connect(OUTPUT_DIRECTORY / "planning.db")) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS demand (product_id INTEGER PRIMARY KEY, units REAL)")
        connection.executemany(UPSERT, zip(product_ids.tolist(), units.tolist(), strict=True))


client = Client()
products = make_regression(15, 500)
for channel, seed in CHANNEL_SEEDS.items():
    sales = make_regression(seed, 2000)
    matrix = dxgb.DaskDMatrix(client, *scatter_arrays(client, sales[FEATURES], sales["label"]))
    booster = train_with_checkpoints(client, {**XGB_PARAMS, "subsample": 0.8}, matrix, 20, name=channel)
    booster.save_model(OUTPUT_DIRECTORY / f"{channel}.json")
    add_demand(products["id"], booster.inplace_predict(products[FEATURES].to_numpy()))
