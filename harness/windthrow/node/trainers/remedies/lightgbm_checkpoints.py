"""The callbacks that write LightGBM's checkpoints, and resume LightGBM's own callbacks."""

import re
import socket
import uuid
from typing import Any, Dict, List

import lightgbm

from .checkpoint_store import CheckpointStore


def is_first_lightgbm_machine(params: Dict[str, Any]) -> bool:
    """Return whether this process is the first of `params["machines"]`. LightGBM gives a callback no rank."""
    machines = params.get("machines")
    if not machines:
        return True
    host, port = re.split("[: ]", (machines.split(",") if isinstance(machines, str) else sorted(machines))[0].strip())
    with socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
        try:
            udp_socket.bind((host, 0))  # succeeds only for a local address
        except OSError:
            return False
    return int(port) == int(params.get("local_listen_port", 12400))


def replace_metric_value(result: Any, value: float) -> Any:
    fields = (*result[:2], value, *result[3:])
    return fields if type(result) is tuple else type(result)(*fields)  # a named tuple from LightGBM 4.7


class ResumedLightGBMCallback:
    """Calls one of LightGBM's own callbacks, such as early stopping, as an uninterrupted training would have."""

    def __init__(self, callback: Any, history: List[Any]) -> None:
        self.callback, self.history = callback, history
        self.order, self.before_iteration = callback.order, getattr(callback, "before_iteration", False)

    def __call__(self, env: Any) -> None:
        first = env.begin_iteration - len(self.history)

        def call_callback(iteration: int, results: Any) -> None:
            self.callback(type(env)(env.model, env.params, iteration, first, env.end_iteration, results))

        if env.iteration == env.begin_iteration and not self.before_iteration:
            for index, saved_results in enumerate(self.history):
                pairs = zip(env.evaluation_result_list, saved_results)
                call_callback(first + index, [replace_metric_value(result, saved[2]) for result, saved in pairs])
        call_callback(env.iteration, env.evaluation_result_list)


class LightGBMCheckpoints:
    def __init__(self, store: CheckpointStore, total_rounds: int, is_resumable: bool) -> None:
        self.store, self.total_rounds, self.is_resumable = store, total_rounds, is_resumable
        self.order = 1000  # after early stopping
        self.history: List[Any] = []
        self.attempt_id = uuid.uuid4().hex  # older Dask workers reuse the callbacks of a task with an equal pickle

    def load_arguments(self, params: Dict[str, Any], kwargs: Dict[str, Any]) -> Dict[str, Any]:
        """Return the `init_model` and `callbacks` that continue from the newest checkpoint."""
        content, history = self.store.load("model.txt", self.total_rounds) if self.is_resumable else (None, [])
        self.history = list(history)
        callbacks = list(kwargs.get("callbacks") or [])
        stopping_rounds = [value for name, value in {**kwargs, **params}.items() if is_stopping_alias(name) and value]
        if stopping_rounds and stopping_rounds[0] > 0:
            options = {"min_delta": params["early_stopping_min_delta"]} if "early_stopping_min_delta" in params else {}
            first_metric_only = params.get("first_metric_only", False)
            callbacks.append(lightgbm.early_stopping(stopping_rounds[0], first_metric_only, **options))
        for index, callback in enumerate(callbacks):
            if getattr(callback, "__module__", None) == "lightgbm.callback":
                callbacks[index] = ResumedLightGBMCallback(callback, history)
        model = lightgbm.Booster(model_str=content.decode()) if content else kwargs.get("init_model")
        return {"init_model": model, "callbacks": [*callbacks, self]}

    def save_checkpoint(self, booster: Any, params: Dict[str, Any], is_final: bool = False) -> None:
        is_writer = self.store.is_writer(is_first_lightgbm_machine(params))
        self.store.save("model.txt", booster.model_to_string().encode() if is_writer else None, self.history, is_final)

    def __call__(self, env: Any) -> None:
        self.history.append([[result[0], result[1], float(result[2])] for result in env.evaluation_result_list])
        if self.is_resumable and self.store.is_due(len(self.history), self.total_rounds):
            self.save_checkpoint(env.model, env.params)


def is_stopping_alias(name: str) -> bool:
    return bool(re.fullmatch("early_stopping(_rounds?)?|n_iter_no_change", name))
