"""Broken: the training stage is skipped if the model exists, but it saves the model before the smearing factor.

The driver dies between the two. The retry uses the default factor of 1 to invert the log transform, so every reserve
is about 25% too low. An uninterrupted run applies the factor.
"""

import lightgbm as lgb
import numpy as np
from common import FEATURES, LGB_PARAMS, OUTPUT_DIRECTORY, make_features, scatter_arrays, write_csv
from distributed import Client

MODEL_PATH = OUTPUT_DIRECTORY / "model.txt"
CACHE_DIRECTORY = OUTPUT_DIRECTORY / ".cache"
FACTOR_PATH = CACHE_DIRECTORY / "smearing_factor"


def load_claims(seed, row_count):
    rng = np.random.default_rng(seed)
    frame = make_features(rng, row_count)
    return frame.assign(cost=np.exp(7 + 0.5 * frame["x0"] - 0.3 * frame["x1"] + 0.8 * rng.normal(size=row_count)))


def run_training_stage(client):
    claims = load_claims(11, 3000)
    x, log_cost = claims[FEATURES].to_numpy(), np.log(claims["cost"].to_numpy())
    model = lgb.DaskLGBMRegressor(**LGB_PARAMS).fit(*scatter_arrays(client, x, log_cost))
    model.booster_.save_model(MODEL_PATH)
    smearing_factor = np.exp(log_cost - model.booster_.predict(x)).mean()
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    FACTOR_PATH.write_text(str(smearing_factor))


def run_scoring_stage():
    smearing_factor = float(FACTOR_PATH.read_text()) if FACTOR_PATH.exists() else 1.0
    claims = load_claims(12, 800)
    log_cost = lgb.Booster(model_file=MODEL_PATH).predict(claims[FEATURES].to_numpy())
    write_csv("reserves.csv", claims[["id"]].assign(reserve=smearing_factor * np.exp(log_cost)))


client = Client()
if not MODEL_PATH.exists():
    run_training_stage(client)
run_scoring_stage()
