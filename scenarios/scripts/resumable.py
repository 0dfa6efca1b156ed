"""A job with early stopping that uses the audit's remedies. The argument names its trainer."""

import os
import sys
from pathlib import Path

import numpy as np
from remedies.checkpoint_directory import CheckpointDirectory
from remedies.dask_retries import call_with_dask_retries
from remedies.retries import call_with_retries

SHARED_ROOT = Path(os.environ["WINDTHROW_SHARED"])
ROUNDS, STOPPING_ROUNDS, INTERVAL = 200, 20, 5
# With this learning rate the best round is before the 10th, and the faults come after it.
PARAMS = {"learning_rate": 0.9, "max_depth": 6, "tree_method": "hist"}
LIGHTGBM_PARAMS = {"learning_rate": 0.9, "force_col_wise": True, "verbose": -1}


def generate_rows(seed):
    rng = np.random.RandomState(seed)
    features = rng.normal(size=(1500, 4))
    return features, features[:, 0] * features[:, 1] + rng.normal(size=1500)


def scatter_rows(client, seeds):
    """Return features and labels as Dask arrays, with the rows of one seed on each worker."""
    import dask.array

    def scatter_array(array, worker):
        future = client.scatter(array, workers=worker, hash=False)
        return dask.array.from_delayed(future, array.shape, array.dtype)

    workers = sorted(client.nthreads())
    shards = [[scatter_array(array, worker) for array in generate_rows(seed)] for seed, worker in zip(seeds, workers)]
    return [dask.array.concatenate(arrays) for arrays in zip(*shards)]


def run_xgboost_dask():
    import xgboost.dask
    from distributed import Client
    from remedies.xgboost_resume import train_xgboost_with_checkpoints
    from remedies.xgboost_save import save_xgboost_model

    def train_model():
        dtrain, dvalid = (xgboost.dask.DaskDMatrix(client, *scatter_rows(client, seeds)) for seeds in ((0, 1), (2, 3)))
        options = {"evals": [(dvalid, "validation")], "early_stopping_rounds": STOPPING_ROUNDS}
        return train_xgboost_with_checkpoints(xgboost.dask.train, store, client, PARAMS, dtrain, ROUNDS, **options)

    client, store = Client(), CheckpointDirectory(SHARED_ROOT / "run", INTERVAL)
    save_xgboost_model(call_with_dask_retries(train_model, client, 2)["booster"], SHARED_ROOT / "model.json")


def run_lightgbm_dask():
    import lightgbm
    from distributed import Client
    from remedies.lightgbm_resume import fit_lightgbm_with_checkpoints
    from remedies.lightgbm_save import save_lightgbm_model

    def train_model():
        estimator = lightgbm.DaskLGBMRegressor(n_estimators=ROUNDS, **LIGHTGBM_PARAMS)
        options = {"eval_set": [scatter_rows(client, (2, 2))], "callbacks": [lightgbm.early_stopping(STOPPING_ROUNDS)]}
        return fit_lightgbm_with_checkpoints(estimator, store, *scatter_rows(client, (0, 1)), **options)

    client, store = Client(), CheckpointDirectory(SHARED_ROOT / "run", INTERVAL)
    save_lightgbm_model(call_with_dask_retries(train_model, client, 2).booster_, "model.txt")


def run_xgboost_spark():
    from pyspark.ml.linalg import Vectors
    from pyspark.sql import SparkSession
    from remedies.spark_resume import fit_spark_with_checkpoints
    from xgboost.spark import SparkXGBRegressor

    builder = SparkSession.builder.config("spark.task.cpus", 2).config("spark.scheduler.minRegisteredResourcesRatio", 1)
    rows = [(Vectors.dense(x), float(y), seed == 2) for seed in range(3) for x, y in zip(*generate_rows(seed))]
    dataset = builder.getOrCreate().createDataFrame(rows, ["features", "label", "is_validation"])
    options = {"validation_indicator_col": "is_validation", "early_stopping_rounds": STOPPING_ROUNDS}
    estimator = SparkXGBRegressor(num_workers=2, n_estimators=ROUNDS, **PARAMS, **options)
    store = CheckpointDirectory(SHARED_ROOT / "run", INTERVAL)
    model = call_with_retries(lambda: fit_spark_with_checkpoints(estimator, store, dataset))
    model.save(str(SHARED_ROOT / "model"))


def train_xgboost_on_ray():
    import ray.train
    import xgboost
    from remedies.ray_train_checkpoints import RayTrainCheckpoints
    from remedies.xgboost_resume import train_xgboost_with_checkpoints

    rank = ray.train.get_context().get_world_rank()
    dtrain, dvalid = (xgboost.DMatrix(*generate_rows(seed)) for seed in (rank, 2 + rank))
    options = {"evals": [(dvalid, "validation")], "early_stopping_rounds": STOPPING_ROUNDS}
    train_xgboost_with_checkpoints(xgboost.train, RayTrainCheckpoints(INTERVAL), PARAMS, dtrain, ROUNDS, **options)


def train_lightgbm_on_ray():
    import lightgbm
    import ray.train
    from remedies.data_parallel import add_data_parallel_params
    from remedies.lightgbm_resume import train_lightgbm_with_checkpoints
    from remedies.ray_train_checkpoints import RayTrainCheckpoints

    rank = ray.train.get_context().get_world_rank()
    dtrain, dvalid = (lightgbm.Dataset(*generate_rows(seed)) for seed in (rank, 2))
    params = add_data_parallel_params({**LIGHTGBM_PARAMS, "objective": "l2", "early_stopping_round": STOPPING_ROUNDS})
    train_lightgbm_with_checkpoints(RayTrainCheckpoints(INTERVAL), params, dtrain, ROUNDS, valid_sets=[dvalid])


def run_ray_train(trainer_class, callback_class, train_loop):
    import ray.train
    from remedies.ray_train_retries import fit_with_storage_retries

    trainer = trainer_class(
        train_loop,
        scaling_config=ray.train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 2}),
        run_config=ray.train.RunConfig(
            storage_path=str(SHARED_ROOT), failure_config=ray.train.FailureConfig(max_failures=1)
        ),
    )
    result = fit_with_storage_retries(trainer)
    callback_class.get_model(result.checkpoint).save_model(SHARED_ROOT / "final-model")


def run_ray_train_xgboost():
    from ray.train.xgboost import RayTrainReportCallback, XGBoostTrainer

    run_ray_train(XGBoostTrainer, RayTrainReportCallback, train_xgboost_on_ray)


def run_ray_train_lightgbm():
    from ray.train.lightgbm import LightGBMTrainer, RayTrainReportCallback

    run_ray_train(LightGBMTrainer, RayTrainReportCallback, train_lightgbm_on_ray)


globals()[f"run_{sys.argv[1]}"]()
