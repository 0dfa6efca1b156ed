"""Shared functions: synthetic data, Dask partitioning, a retry loop, and XGBoost training with checkpoints.

Code that runs on a Dask worker is defined in a job's script or in a closure, so workers never import this module.
"""

import json
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd

OUTPUT_DIRECTORY = Path(os.environ["WINDTHROW_SHARED"])
FEATURES = ["x0", "x1", "x2", "x3"]
XGB_PARAMS = {"max_depth": 3, "learning_rate": 0.2}
LGB_PARAMS = {"n_estimators": 25, "num_leaves": 8, "learning_rate": 0.2, "verbose": -1}
CHECKPOINT_INTERVAL = 5


def make_features(rng, row_count):
    """Returns a frame with a unique `id` and standard normal `FEATURES`."""
    frame = pd.DataFrame(rng.normal(size=(row_count, len(FEATURES))), columns=FEATURES)
    frame.insert(0, "id", np.arange(row_count))
    return frame


def make_regression(seed, row_count, noise_scale=1.0):
    rng = np.random.default_rng(seed)
    frame = make_features(rng, row_count)
    mean = 20 + 3 * frame["x0"] - 2 * frame["x1"] + 1.5 * frame["x2"]
    return frame.assign(label=mean + noise_scale * rng.normal(size=row_count))


def make_classification(seed, row_count, intercept=0.0):
    """Returns rows with a binary `label`. `intercept` is a scalar, or an array of `row_count` log odds."""
    rng = np.random.default_rng(seed)
    frame = make_features(rng, row_count)
    logit = intercept + 1.0 * frame["x0"] - 0.7 * frame["x1"] + 0.4 * frame["x2"]
    return frame.assign(label=rng.binomial(1, 1 / (1 + np.exp(-logit))))


def write_json(file_name, content):
    (OUTPUT_DIRECTORY / file_name).write_text(json.dumps(content, indent=2))


def write_csv(file_name, frame):
    frame.to_csv(OUTPUT_DIRECTORY / file_name, index=False)


def get_workers(client):
    client.wait_for_workers(1)
    return sorted(client.nthreads())


def scatter_partitions(client, partitions):
    """Returns a future for each of `partitions`, which are assigned to the workers in round-robin order."""
    workers = get_workers(client)
    return [
        client.scatter([partition], workers=[workers[index % len(workers)]], hash=False)[0]
        for index, partition in enumerate(partitions)
    ]


def scatter_frame(client, frame):
    """Returns one future on each worker, for a contiguous range of the rows of `frame`."""
    row_ranges = np.array_split(np.arange(len(frame)), len(get_workers(client)))
    return scatter_partitions(client, [frame.iloc[row_range].copy() for row_range in row_ranges])


def scatter_arrays(client, *arrays):
    """Returns one Dask array for each of `arrays`, with one chunk of rows on each worker."""
    import dask.array as da

    worker_count = len(get_workers(client))

    def scatter_array(array):
        chunks = [np.array(chunk, order="C") for chunk in np.array_split(np.asarray(array), worker_count)]
        pairs = zip(scatter_partitions(client, chunks), chunks, strict=True)
        return da.concatenate([da.from_delayed(future, chunk.shape, chunk.dtype) for future, chunk in pairs])

    return [scatter_array(array) for array in arrays]


def select_arrays(client, partitions, *selections):
    """Returns one Dask array for each of `selections`, a column or a list of columns of the futures `partitions`."""
    import dask.array as da

    def count_rows(frame):
        return len(frame)

    def select_columns(frame, selection):
        return np.array(frame[selection], dtype=np.float64, order="C")

    row_counts = client.gather([client.submit(count_rows, partition, pure=False) for partition in partitions])
    arrays = []
    for selection in selections:
        chunks = []
        for partition, row_count in zip(partitions, row_counts, strict=True):
            shape = (row_count,) if isinstance(selection, str) else (row_count, len(selection))
            future = client.submit(select_columns, partition, selection, pure=False)
            chunks.append(da.from_delayed(future, shape, np.float64))
        arrays.append(da.concatenate(chunks))
    return arrays


def run_with_retries(client, function, on_error=None, wait_for_replacement=True, attempt_count=4):
    """Calls `function` at most `attempt_count` times, and calls `on_error` before each retry.

    With `wait_for_replacement`, a retry starts only when the cluster has its initial worker count again.
    """
    worker_count = len(get_workers(client))
    for _ in range(attempt_count - 1):
        try:
            return function()
        except Exception as error:
            print("retrying after", repr(error)[:200], flush=True)
            if on_error is not None:
                on_error()
            time.sleep(2)
            if wait_for_replacement:
                client.wait_for_workers(worker_count)
    return function()


def train_with_checkpoints(client, params, matrix, round_count, name="model", **train_arguments):
    """Trains XGBoost up to `round_count` rounds in total, and resumes from the checkpoint `name` if it exists.

    The checkpoint is replaced atomically, and deleted when the training completes.
    """
    import xgboost as xgb
    from xgboost import dask as dxgb

    checkpoint_directory = OUTPUT_DIRECTORY / "checkpoints"
    checkpoint_directory.mkdir(exist_ok=True)
    checkpoint_path = checkpoint_directory / f"{name}.json"
    temporary_path = checkpoint_directory / f".{name}.json"

    class Checkpointer(xgb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            completed_rounds = model.num_boosted_rounds()
            is_due = completed_rounds % CHECKPOINT_INTERVAL == 0 and completed_rounds < round_count
            if is_due and xgb.collective.get_rank() == 0:
                model.save_model(temporary_path)
                temporary_path.replace(checkpoint_path)
            return False

    initial_model = xgb.Booster(model_file=checkpoint_path) if checkpoint_path.exists() else None
    remaining_rounds = round_count - (0 if initial_model is None else initial_model.num_boosted_rounds())
    result = dxgb.train(
        client, params, matrix, remaining_rounds, xgb_model=initial_model, callbacks=[Checkpointer()], **train_arguments
    )
    checkpoint_path.unlink(missing_ok=True)
    return result["booster"]


def fit_ray_trainer(trainer_class, train_loop):
    """Runs `train_loop` on two nodes, and returns the directory of the last checkpoint."""
    import ray.train

    scaling = ray.train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 2})
    failures = ray.train.FailureConfig(max_failures=2)
    run = ray.train.RunConfig(name="job", storage_path=str(OUTPUT_DIRECTORY), failure_config=failures)
    return Path(trainer_class(train_loop, scaling_config=scaling, run_config=run).fit().checkpoint.path)
