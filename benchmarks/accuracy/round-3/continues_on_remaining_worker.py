"""Healthy: a node is lost permanently, and the job resumes its Poisson model with all rows on the remaining worker.

The exposure offsets are redistributed with their rows. Each worker writes one compressed part file, so the output has
one part instead of two, with the same policies.
"""

import numpy as np
from common import (
    FEATURES,
    OUTPUT_DIRECTORY,
    XGB_PARAMS,
    make_features,
    run_with_retries,
    scatter_arrays,
    scatter_frame,
    train_with_checkpoints,
)
from distributed import Client
from xgboost import dask as dxgb

PARAMS = {**XGB_PARAMS, "objective": "count:poisson"}
PART_DIRECTORY = OUTPUT_DIRECTORY / "expected_claims"


def load_policies(seed, row_count):
    rng = np.random.default_rng(seed)
    frame = make_features(rng, row_count)
    exposure = rng.uniform(0.2, 2.0, row_count)
    claim_count = rng.poisson(exposure * np.exp(0.5 * frame["x0"] - 0.3 * frame["x1"]))
    return frame.assign(offset=np.log(exposure), label=claim_count)


def train_model():
    x, y, offset = scatter_arrays(client, policies[FEATURES], policies["label"], policies["offset"])
    return train_with_checkpoints(client, PARAMS, dxgb.DaskDMatrix(client, x, y, base_margin=offset), 30)


def write_part(frame, booster, index):
    expected = booster.inplace_predict(frame[FEATURES].to_numpy(), base_margin=frame["offset"].to_numpy())
    table = frame[["id"]].assign(expected_claims=expected)
    table.to_csv(PART_DIRECTORY / f"part-{index}.csv.gz", index=False, compression={"method": "gzip", "mtime": 0})


client = Client()
policies = load_policies(34, 3000)
booster = run_with_retries(client, train_model, wait_for_replacement=False)
booster.save_model(OUTPUT_DIRECTORY / "model.json")

PART_DIRECTORY.mkdir(exist_ok=True)
renewals = scatter_frame(client, load_policies(35, 1000))
client.gather([client.submit(write_part, frame, booster, index, pure=False) for index, frame in enumerate(renewals)])
