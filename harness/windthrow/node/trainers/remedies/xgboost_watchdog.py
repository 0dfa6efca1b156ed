"""A watchdog for XGBoost."""

import threading
from typing import Any

import xgboost

from .round_timer import get_round_timer, list_round_timers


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
