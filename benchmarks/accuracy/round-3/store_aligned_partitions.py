"""Healthy: each partition holds whole stores, so its per-store price index equals the global computation.

Stores are ordered by size, so the label distribution differs between ranks, which XGBoost handles. The report has the
global validation RMSE, and each partition's as a diagnostic that by definition depends on the partitioning.
"""

import numpy as np
from common import (
    FEATURES,
    OUTPUT_DIRECTORY,
    XGB_PARAMS,
    get_workers,
    make_features,
    scatter_partitions,
    select_arrays,
    write_json,
)
from distributed import Client
from xgboost import dask as dxgb

STORE_COUNT = 20
ROWS_PER_STORE = 200
COLUMNS = [*FEATURES, "floor_area", "price_index"]


def load_sales():
    rng = np.random.default_rng(19)
    frame = make_features(rng, STORE_COUNT * ROWS_PER_STORE)
    store = frame["id"] // ROWS_PER_STORE
    floor_area = 10 * 1.15**store
    relative_price = rng.uniform(0.7, 1.3, len(frame))
    units = floor_area * (2 - relative_price + 0.1 * frame["x0"] + 0.1 * rng.normal(size=len(frame)))
    return frame.assign(store=store, floor_area=floor_area, price=relative_price * (5 + store % 4), label=units)


def build_split(frame, is_validation):
    frame = frame.assign(price_index=frame["price"] / frame.groupby("store")["price"].transform("median"))
    return frame[(frame["id"] % 5 == 0) == is_validation]


def compute_squared_error(frame, booster):
    residual = frame["label"].to_numpy() - booster.inplace_predict(frame[COLUMNS].to_numpy())
    return float(np.sum(residual**2)), len(frame)


client = Client()
sales = load_sales()
store_groups = np.array_split(np.arange(STORE_COUNT), len(get_workers(client)))
partitions = scatter_partitions(client, [sales[sales["store"].isin(stores)] for stores in store_groups])
training = [client.submit(build_split, partition, False) for partition in partitions]
validation = [client.submit(build_split, partition, True) for partition in partitions]
matrix = dxgb.DaskDMatrix(client, *select_arrays(client, training, COLUMNS, "label"))
booster = dxgb.train(client, XGB_PARAMS, matrix, 30)["booster"]
booster.save_model(OUTPUT_DIRECTORY / "model.json")

futures = [client.submit(compute_squared_error, partition, booster, pure=False) for partition in validation]
squared_errors, row_counts = np.array(client.gather(futures)).T
report = {
    "rmse": float(np.sqrt(squared_errors.sum() / row_counts.sum())),
    "partition_rmse": np.sqrt(squared_errors / row_counts).tolist(),
}
write_json("report.json", report)
