"""The callback that writes XGBoost's checkpoints, and resumes the job's other callbacks."""

import collections
import uuid
from typing import Any, Dict, List

import xgboost

from .checkpoint_store import CheckpointStore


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
