"""Broken: `client.run` installs the exchange rates once, so a worker that the nanny restarts has none.

The training resumes correctly. The restarted worker then converts its partition with the default rate of 1, which is
meant for USD, so its quotes in other currencies are wrong by 17% to 34%. Without a restart every quote is correct.
"""

import numpy as np
import pandas as pd
from common import (
    FEATURES,
    OUTPUT_DIRECTORY,
    XGB_PARAMS,
    make_regression,
    run_with_retries,
    scatter_arrays,
    scatter_frame,
    train_with_checkpoints,
    write_csv,
)
from distributed import Client, get_worker
from xgboost import dask as dxgb


def install_exchange_rates(dask_worker):
    dask_worker.exchange_rates = {"AUD": 1.52, "CAD": 1.36, "CHF": 0.85, "GBP": 0.79}


def compute_quotes(shipments, booster):
    rates = getattr(get_worker(), "exchange_rates", {})
    price_in_usd = booster.inplace_predict(shipments[FEATURES].to_numpy())
    row_rates = np.array([rates.get(currency, 1.0) for currency in shipments["currency"]])
    return shipments[["id", "currency"]].assign(quote=price_in_usd * row_rates)


def train_model():
    matrix = dxgb.DaskDMatrix(client, *scatter_arrays(client, history[FEATURES], history["label"]))
    return train_with_checkpoints(client, {**XGB_PARAMS, "subsample": 0.8}, matrix, 25)


client = Client()
client.run(install_exchange_rates)
history = make_regression(9, 3000)
booster = run_with_retries(client, train_model)
booster.save_model(OUTPUT_DIRECTORY / "model.json")

shipments = make_regression(10, 1000)
shipments["currency"] = np.random.default_rng(0).choice(["AUD", "CAD", "CHF", "GBP", "USD"], len(shipments))
futures = [client.submit(compute_quotes, part, booster, pure=False) for part in scatter_frame(client, shipments)]
write_csv("quotes.csv", pd.concat(client.gather(futures)))
