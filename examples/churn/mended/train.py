"""Trains the churn model with Ray Train, and prints its loss on the test set."""

import argparse
import collections
import contextlib
import faulthandler
import hashlib
import inspect
import json
import os
import pathlib
import sys
import tempfile
import threading
import time
import traceback
import uuid
import weakref
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

import pandas as pd
import pyarrow.fs
import ray
import ray.train
import xgboost
from churn.features import matrix
from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.xgboost import RayTrainReportCallback, XGBoostTrainer

ROUNDS = 9
PARAMS = {"objective": "binary:logistic", "max_depth": 3}


# The code that the audit printed starts here.


class RoundTimer(threading.Thread):
    """Exits the process when a round takes over `timeout` seconds and ten times as long as the round before.

    The first two rounds have no limit: they include the waits for other ranks' data and first callbacks.
    """

    def __init__(self, booster: Any, timeout: float) -> None:
        super().__init__(name="round-timer", daemon=True)
        self.get_booster, self.timeout = weakref.ref(booster), timeout
        self.training_thread_id = threading.get_ident()
        self.round_start: Optional[float] = None
        self.round_limit, self.completed_rounds = float("inf"), 0

    def start_round(self) -> None:
        self.round_start = time.monotonic()

    def end_round(self) -> None:
        round_start, self.round_start = self.round_start, None
        self.completed_rounds += 1
        if round_start is not None and self.completed_rounds >= 2:
            self.round_limit = max(self.timeout, 10 * (time.monotonic() - round_start))

    def get_remaining_seconds(self) -> float:
        round_start = self.round_start
        return float("inf") if round_start is None else round_start + self.round_limit - time.monotonic()

    def is_training(self) -> bool:
        """No callback runs after a round raises, so look for the training call on its thread's stack."""
        booster, innermost = self.get_booster(), sys._current_frames().get(self.training_thread_id)
        return bool(booster is not None and innermost) and any(
            frame.f_globals.get("__name__") in ("xgboost.training", "lightgbm.engine")
            and any(value is booster for value in list(frame.f_locals.values()))
            for frame, _ in traceback.walk_stack(innermost)
        )

    def run(self) -> None:
        while self.is_training():
            # A restart may run in the same process as the stuck training that it replaces.
            remaining = [timer.get_remaining_seconds() for timer in list_round_timers() if timer.is_training()]
            if remaining and max(remaining) < 0:
                os.write(2, f"watchdog: a round exceeded {self.round_limit:.0f} s; exiting\n".encode())
                faulthandler.dump_traceback(2)
                os._exit(1)
            time.sleep(min(max([0.1, *remaining]), self.timeout))


def list_round_timers() -> List[Any]:
    return [thread for thread in threading.enumerate() if thread.name == "round-timer" and thread.is_alive()]


def get_round_timer(booster: Any, timeout: float) -> Any:
    """Return the timer of `booster`, starting it if needed. Callbacks hold no timer, so they stay picklable."""
    timer = next((timer for timer in list_round_timers() if timer.get_booster() is booster), None)
    if timer is None:
        timer = RoundTimer(booster, timeout)
        timer.start()
    return timer


class XGBoostWatchdog(xgboost.callback.TrainingCallback):
    def __init__(self, timeout: float = 60) -> None:
        super().__init__()
        self.timeout = timeout

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        get_round_timer(model, self.timeout).start_round()
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        get_round_timer(model, self.timeout).end_round()
        return False

    def after_training(self, model: Any) -> Any:
        """Early stopping skips the `after_iteration` of the callbacks that follow it."""
        for timer in list_round_timers():
            if timer.training_thread_id == threading.get_ident():
                timer.end_round()
        return model


class CheckpointStore:
    """A checkpoint is a model file and a `state.json` with its checksum and each round's evaluation results."""

    def __init__(self, interval: Optional[int] = None) -> None:
        """`interval` is in rounds. The default is a twentieth of the training, and at most 100."""
        self.interval = interval

    def iterate_newest_first(self) -> Iterator[pathlib.Path]:
        raise NotImplementedError

    def write_files(self, files: Dict[str, bytes], metrics: Dict[str, float]) -> None:
        """Every rank calls this. `files` is empty on all but one."""
        raise NotImplementedError

    def is_writer(self, is_first_rank: bool) -> bool:
        return is_first_rank

    def is_due(self, completed_rounds: int, total_rounds: int) -> bool:
        interval = self.interval or min(max(total_rounds // 20, 1), 100)
        return completed_rounds % interval == 0 and completed_rounds < total_rounds

    def save(self, name: str, model: Optional[bytes], history: List[Any], is_final: bool = False) -> None:
        files = {}
        if model is not None:
            state = {"sha256": hashlib.sha256(model).hexdigest(), "history": history, "is_final": is_final}
            files = {name: model, "state.json": json.dumps(state).encode()}
        last_results = history[-1] if history else []
        self.write_files(files, {f"{dataset}-{metric}": value for dataset, metric, value in last_results})

    def load(self, name: str, total_rounds: int) -> Tuple[Optional[bytes], List[Any]]:
        """Return the model and history of the newest intact checkpoint since the last finished training."""
        for directory in self.iterate_newest_first():
            try:
                state = json.loads((directory / "state.json").read_bytes())
                if state["is_final"]:
                    break
                model = (directory / name).read_bytes()
            except (FileNotFoundError, ValueError):  # after any other error, ranks might choose differently
                continue
            # Both libraries can crash the process on a damaged model, so they never see one.
            if hashlib.sha256(model).hexdigest() == state["sha256"] and len(state["history"]) < total_rounds:
                return model, state["history"]
        return None, []


class RayTrainCheckpoints(CheckpointStore):
    """Reports only when it saves, since a report can block for 2 seconds. The last one holds the finished model."""

    def is_writer(self, is_first_rank: bool) -> bool:
        return bool(ray.train.get_context().get_world_rank() == 0)

    def iterate_newest_first(self) -> Iterator[pathlib.Path]:
        if hasattr(ray.train, "get_all_reported_checkpoints"):
            checkpoints = [reported.checkpoint for reported in ray.train.get_all_reported_checkpoints()]
        else:  # Ray Train V1 exposes only the newest
            checkpoints = list(filter(None, [ray.train.get_checkpoint()]))
        for checkpoint in reversed(checkpoints):
            with contextlib.suppress(FileNotFoundError), checkpoint.as_directory() as directory:
                yield pathlib.Path(directory)

    def write_files(self, files: Dict[str, bytes], metrics: Dict[str, float]) -> None:
        with tempfile.TemporaryDirectory() as directory:
            for name, content in files.items():
                pathlib.Path(directory, name).write_bytes(content)
            ray.train.report(metrics, checkpoint=ray.train.Checkpoint.from_directory(directory) if files else None)


def fit_with_storage_retries(trainer: Any, max_retries: int = 3, delay: float = 10) -> Any:
    """Return `trainer.fit()`. Call it again, after `delay` seconds, if the controller failed with an OSError."""
    for _ in range(max_retries):
        try:
            return trainer.fit()
        except Exception as error:
            if not isinstance(getattr(error, "controller_failure", None), OSError):
                raise
            traceback.print_exc()
        time.sleep(delay)
        with contextlib.suppress(OSError):
            delete_truncated_snapshot(trainer.run_config)
    return trainer.fit()


def delete_truncated_snapshot(run_config: Any) -> None:
    """The controller overwrites its list of checkpoints in place, and cannot start from a truncated one."""
    filesystem, root = run_config.storage_filesystem, run_config.storage_path
    if filesystem is None:
        filesystem, root = pyarrow.fs.FileSystem.from_uri(root)
    path = f"{root}/{run_config.name}/checkpoint_manager_snapshot.json"
    with filesystem.open_input_stream(path) as stream:
        content = stream.read()
    try:
        json.loads(content)
    except ValueError:
        filesystem.delete_file(path)


class XGBoostCheckpoints(xgboost.callback.TrainingCallback):
    """Calls the job's callbacks with the round numbers and evaluation log of an uninterrupted training."""

    def __init__(self, store: CheckpointStore, total_rounds: int, arguments: Dict[str, Any]) -> None:
        super().__init__()
        self.store, self.total_rounds = store, total_rounds
        self.callbacks = list(arguments.get("callbacks") or [])
        if arguments.get("early_stopping_rounds"):
            rounds, maximize = arguments["early_stopping_rounds"], arguments.get("maximize")
            self.callbacks.append(xgboost.callback.EarlyStopping(rounds=rounds, maximize=maximize))
        self.history: List[Any] = []
        self.resumed_log: Dict[str, Any] = {}
        self.attempt_id = uuid.uuid4().hex  # older Dask workers reuse the callbacks of a task with an equal pickle

    def load_arguments(self, rounds_name: str, initial_model: Any) -> Dict[str, Any]:
        """Return the training arguments that continue from the newest checkpoint."""
        content, self.history = self.store.load("model.ubj", self.total_rounds)
        model = xgboost.Booster(model_file=bytearray(content)) if content else initial_model
        rounds = self.total_rounds - len(self.history)
        return {rounds_name: rounds, "xgb_model": model, "callbacks": [self], "early_stopping_rounds": None}

    def save_checkpoint(self, booster: Any, is_final: bool = False) -> None:
        content = booster.save_raw("ubj") if self.store.is_writer(xgboost.collective.get_rank() == 0) else None
        self.store.save("model.ubj", content, self.history, is_final)

    def before_training(self, model: Any) -> Any:
        for callback in self.callbacks:
            model = callback.before_training(model)
            if isinstance(callback, xgboost.callback.EarlyStopping):
                callback.starting_round -= len(self.history)
        stateful = (xgboost.callback.EarlyStopping, xgboost.callback.LearningRateScheduler)
        for epoch, results in enumerate(self.history):
            for dataset, metric, value in results:
                self.resumed_log.setdefault(dataset, collections.OrderedDict()).setdefault(metric, []).append(value)
            for callback in self.callbacks:
                if isinstance(callback, stateful):
                    callback.after_iteration(model, epoch, self.resumed_log)
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        if epoch == 0:
            evals_log.update(self.resumed_log)  # the history that the training returns
        return any(callback.before_iteration(model, len(self.history), evals_log) for callback in self.callbacks)

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        results = [[name, key, float(log[key][-1])] for name, log in evals_log.items() for key in log]
        self.history.append(results)
        if any(callback.after_iteration(model, len(self.history) - 1, evals_log) for callback in self.callbacks):
            return True
        if self.store.is_due(len(self.history), self.total_rounds):
            self.save_checkpoint(model)
        return False

    def after_training(self, model: Any) -> Any:
        for callback in self.callbacks:
            model = callback.after_training(model)
        return model


def train_xgboost_with_checkpoints(train: Callable[..., Any], store: CheckpointStore, *args: Any, **kwargs: Any) -> Any:
    """Return `train(*args, **kwargs)`, resumed from `store`. `train` is `xgboost.train` or `xgboost.dask.train`."""
    arguments = dict(zip(inspect.signature(train).parameters, args), **kwargs)
    checkpoints = XGBoostCheckpoints(store, arguments.get("num_boost_round", 10), arguments)
    result = train(**{**arguments, **checkpoints.load_arguments("num_boost_round", arguments.get("xgb_model"))})
    checkpoints.save_checkpoint(result["booster"] if isinstance(result, dict) else result, is_final=True)
    return result


def fit_xgboost_with_checkpoints(estimator: Any, store: CheckpointStore, *args: Any, **kwargs: Any) -> Any:
    """Return `estimator.fit(*args, **kwargs)`, resumed from `store`."""
    original = {name: getattr(estimator, name) for name in ("n_estimators", "callbacks", "early_stopping_rounds")}
    arguments = {name: kwargs.pop(name, value) for name, value in original.items()}  # `fit` took them before 2.1
    checkpoints = XGBoostCheckpoints(store, estimator.get_num_boosting_rounds(), arguments)
    resumed = checkpoints.load_arguments("n_estimators", kwargs.pop("xgb_model", None))
    if checkpoints.total_rounds == 1:  # a random forest, which takes no callbacks
        resumed.update(original)
    try:
        for name in original:
            setattr(estimator, name, resumed[name])
        estimator.fit(*args, xgb_model=resumed["xgb_model"], **kwargs)
    finally:
        for name, value in original.items():
            setattr(estimator, name, value)
    checkpoints.save_checkpoint(estimator.get_booster(), is_final=True)
    return estimator


# The code that the audit printed ends here.


def train_loop():
    shard = ray.train.get_dataset_shard("train").materialize().to_pandas()
    store = RayTrainCheckpoints(interval=3)
    train_xgboost_with_checkpoints(xgboost.train, store, PARAMS, matrix(shard), ROUNDS, callbacks=[XGBoostWatchdog()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--storage", default="/mnt/shared/churn", help="a folder that every node can write to")
    parser.add_argument("--run", default="first", help="a name for this training, which a retry keeps")
    options = parser.parse_args()

    ray.init()
    trainer = XGBoostTrainer(
        train_loop,
        datasets={"train": ray.data.read_csv(str(options.data.resolve() / "train.csv"))},
        scaling_config=ScalingConfig(num_workers=2, placement_strategy="STRICT_SPREAD"),
        run_config=RunConfig(
            name=options.run, storage_path=options.storage, failure_config=FailureConfig(max_failures=2)
        ),
    )
    result = fit_with_storage_retries(trainer)
    model = RayTrainReportCallback.get_model(result.checkpoint)
    print(model.eval(matrix(pd.read_csv(options.data / "test.csv")), "test"))


if __name__ == "__main__":
    main()
