"""Broken: the 90% conformal interval is computed from the calibration residuals of rank 0 only.

Sites are assigned to ranks, and rank 0 gets the two with little noise. The model is correct, but the delivered
intervals cover about 60% of all deliveries. One worker reads every site, and its intervals cover 90%.
"""

import json
import shutil
import tempfile
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import ray
import ray.train
from common import FEATURES, LGB_PARAMS, OUTPUT_DIRECTORY, fit_ray_trainer, make_regression, write_csv
from ray.train.lightgbm import LightGBMTrainer, get_network_params

SITE_NOISE_SCALES = [0.5, 3.0, 0.7, 3.5]


def load_sites(sites, seed, rows_per_site):
    frames = [make_regression(seed + site, rows_per_site, SITE_NOISE_SCALES[site]) for site in sites]
    frame = pd.concat(frames, ignore_index=True)
    return frame.assign(id=frame.index)


def run_train_loop():
    context = ray.train.get_context()
    sites = range(context.get_world_rank(), len(SITE_NOISE_SCALES), context.get_world_size())
    training, calibration = load_sites(sites, 10, 800), load_sites(sites, 20, 250)
    params = {**LGB_PARAMS, "objective": "regression", "tree_learner": "data", "pre_partition": True, "num_threads": 1}
    round_count = params.pop("n_estimators")
    dataset = lgb.Dataset(training[FEATURES], training["label"])
    booster = lgb.train({**params, **get_network_params()}, dataset, round_count)
    residuals = np.abs(calibration["label"] - booster.predict(calibration[FEATURES]))
    with tempfile.TemporaryDirectory() as directory:
        checkpoint = None
        if context.get_world_rank() == 0:
            booster.save_model(Path(directory, "model.txt"))
            Path(directory, "interval.json").write_text(json.dumps({"half_width": float(residuals.quantile(0.9))}))
            checkpoint = ray.train.Checkpoint.from_directory(directory)
        ray.train.report({}, checkpoint=checkpoint)


ray.init()
checkpoint_directory = fit_ray_trainer(LightGBMTrainer, run_train_loop)
for file_name in ("model.txt", "interval.json"):
    shutil.copy(checkpoint_directory / file_name, OUTPUT_DIRECTORY)

half_width = json.loads((OUTPUT_DIRECTORY / "interval.json").read_text())["half_width"]
deliveries = load_sites(range(len(SITE_NOISE_SCALES)), 30, 150)
eta = lgb.Booster(model_file=OUTPUT_DIRECTORY / "model.txt").predict(deliveries[FEATURES])
write_csv("eta.csv", deliveries[["id"]].assign(eta=eta, lower=eta - half_width, upper=eta + half_width))
