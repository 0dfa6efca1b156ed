"""One Tune trial of xgboost_ray: 13 rounds, with a checkpoint every 5. With `report`, it also saves at the end."""

import os
import sys
import tempfile

import numpy as np
from ray import train, tune
from ray.tune.integration.xgboost import TuneReportCheckpointCallback
from xgboost_ray import RayDMatrix, RayParams
from xgboost_ray import train as train_xgboost

ray_params = RayParams(num_actors=2, cpus_per_actor=1)


def run_trial(config):
    features = np.random.RandomState(0).normal(size=(800, 4))
    matrix = RayDMatrix(features, features.sum(axis=1))
    callback = TuneReportCheckpointCallback(filename="model.json", frequency=5)
    model = train_xgboost({}, matrix, 13, evals=[(matrix, "train")], callbacks=[callback], ray_params=ray_params)
    if config["saves_by"] == "report":
        with tempfile.TemporaryDirectory() as directory:
            model.save_model(os.path.join(directory, "model.json"))
            train.report({}, checkpoint=train.Checkpoint.from_directory(directory))


tune.run(
    run_trial,
    config={"saves_by": sys.argv[1]},
    resources_per_trial=ray_params.get_tune_resources(),
    storage_path=os.environ["WINDTHROW_SHARED"],
)
