"""Healthy: the job resumes correctly, and delivers the 150 accounts with the highest risk and their SHAP reason codes.

Row and column subsampling draw other random numbers after the resume. The model is equally accurate, so the order of
similar accounts, the membership near the cutoff and some reason codes differ, as they would with another seed.
"""

import numpy as np
import xgboost as xgb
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

PARAMS = {**XGB_PARAMS, "objective": "binary:logistic", "subsample": 0.7, "colsample_bytree": 0.75}
REASON_CODES = np.array(["late_payments", "low_usage", "support_tickets", "contract_age"])


def train_model():
    matrix = dxgb.DaskDMatrix(client, *scatter_arrays(client, history[FEATURES], history["label"]))
    return train_with_checkpoints(client, PARAMS, matrix, 30)


client = Client()
history = make_classification(30, 3500, intercept=-1.0)
booster = run_with_retries(client, train_model)
booster.save_model(OUTPUT_DIRECTORY / "model.json")

accounts = make_classification(31, 1500, intercept=-1.0)
account_matrix = xgb.DMatrix(accounts[FEATURES].to_numpy())
contributions = booster.predict(account_matrix, pred_contribs=True)[:, :-1]
scored = accounts[["id"]].assign(
    risk=booster.predict(account_matrix), reason=REASON_CODES[contributions.argmax(axis=1)]
)
call_list = scored.nlargest(150, "risk").rename(columns={"id": "account_id"})
call_list.insert(0, "priority", range(1, len(call_list) + 1))
write_csv("call_list.csv", call_list)
