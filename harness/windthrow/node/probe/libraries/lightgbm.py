"""LightGBM support: training hooks, booster reading and error normalization."""

from __future__ import annotations

import ctypes
import math
import re
import socket
import sys
import threading
import weakref
from functools import partial
from typing import Any, Callable

from ...capture.recorder import Call
from ...capture.sampler import RowSampler, get_sampler, samplers
from ...capture.table import Table
from ...protocol.provenance import Loss, Rows, Score
from ...protocol.reports import Connect
from .. import fits, frames, loss, models, params, rows, uses
from ..connection import send_report
from ..rows import numpy
from ..wrapping import wrap_function, wraps
from .base import Library

_SPLITS = re.compile(rb"\n(?:split_feature|threshold|decision_type|left_child|right_child|cat_threshold)=.*")
_LEAVES = re.compile(rb"\n(?:leaf_value|leaf_const|leaf_coeff)=.*")
_UNWRITTEN_PARAMS = re.compile("use_quantized_grad|num_grad_quant_bins|quant_train_renew_leaf|stochastic_rounding")
"""Early 4.x releases accept these, and leave them out of a model."""
_networks: weakref.WeakKeyDictionary[Any, fits.Collective] = weakref.WeakKeyDictionary()
"""Keyed by booster."""


class _Reader(models.Reader):
    start_pattern = rb"tree\r?\nversion=v\d"

    def load(self, data: bytes) -> Any:
        import lightgbm

        trees, end, trailer = data.partition(b"\nend of trees")
        # If a model lacks its last line, LightGBM aborts the process or loses the category mapping.
        if not re.search(rb"\npandas_categorical:.*\n", trailer):
            raise ValueError("the model is truncated: it has no `pandas_categorical` line")
        return lightgbm.Booster(model_str=(trees + end + b"\n\npandas_categorical:null\n").decode())

    def count_rounds(self, booster: Any) -> int:
        return int(booster.current_iteration())

    def get_best_rounds(self, booster: Any) -> int | None:
        return max(int(booster.best_iteration or 0), 0) or None

    def read_chunk(self, booster: Any, start: int, stop: int) -> models.Chunk:
        count = stop - start
        # The trees are followed by the parameters, which contain this run's ports.
        text = booster.model_to_string(count, start).encode().partition(b"\nend of trees")[0]
        trees = text.split(b"\nTree=")[1:]
        # Leaves count as weights, since dart rescales those of earlier trees.
        splits, leaves = ([b"".join(pattern.findall(tree)) for tree in trees] for pattern in (_SPLITS, _LEAVES))
        return models.Chunk(models.group_by_round(splits, count), models.group_by_round(leaves, count), b"", len(text))

    def has_rescaling(self, booster: Any) -> bool:
        return "dart" in [value.lower() for value in dict(booster.params or {}).values() if isinstance(value, str)]

    def serialize(self, booster: Any) -> bytes:
        return str(booster.model_to_string(num_iteration=-1)).encode()


class _Fit(fits.InstrumentedFit):
    library, reader = "lightgbm", _Reader()
    network = fits.Collective()

    def get_collective(self) -> fits.Collective:
        return self.network

    def get_params(self, booster: Any) -> dict[str, Any]:
        if self.call == "update":
            self.network = _networks.get(booster, self.network)
            return dict(booster.params)
        return {**dict(self.get_argument(0, "params") or {}), "fobj": self.kwargs.get("fobj")}

    def get_round_counts(self, booster: Any) -> tuple[int, int]:
        return booster.current_iteration(), 0 if self.call == "update" else int(booster.params["num_iterations"])

    def get_config(self, booster: Any) -> dict[str, Any]:
        return read_config(booster)

    def get_replay_params(self, booster: Any) -> dict[str, Any]:
        return read_config(booster)

    def get_validation_data(self, booster: Any) -> dict[str, Any]:
        return dict(zip(booster.name_valid_sets, booster.valid_sets))

    def get_metric_options(self) -> dict[str, Any]:
        return {"feval": self.kwargs["feval"]} if self.kwargs.get("feval") else {}

    def count_scored_rounds(self, booster: Any) -> int:
        return self.reader.get_best_rounds(booster) or self.round

    def dump_model(self, booster: Any) -> bytes:
        """Omit the parameters, whose ports would make the ranks' models distinct."""
        return re.sub(rb"(?s)\nparameters:\n.*\nend of parameters\n", b"\n", self.reader.serialize(booster))

    def read_tables(self, data: Any) -> list[Table]:
        fields = {name: data.get_field(name) for name in ("label", "weight", "init_score")}
        if (margins := fields.pop("init_score")) is not None:
            fields["margin"] = margins.reshape((data.num_data(), -1), order="F")
        if getattr(data, "position", None) is not None:
            fields["position"] = data.get_field("position")
        return _get_sampler(data).build_tables(
            {name: values for name, values in fields.items() if values is not None},
            data.get_field("group"),
            names=data.get_feature_name(),
            options={"categorical_feature": (data.params or {}).get("categorical_column", [])},
            classes=_find_classes(),
        )

    def parse_update(self, booster: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        train_set = args[0] if args else kwargs.get("train_set")
        data = (booster.train_set if train_set is None else train_set).construct()
        return Call(data, args[1] if len(args) > 1 else kwargs.get("fobj"))

    def fingerprint_rows(self, data: Any) -> tuple[int, Rows]:
        row_count, hashes = data.num_data(), _get_sampler(data).hashes
        return row_count, rows.compute_fingerprint(row_count, hashes, data.get_field("label"), data.get_field("weight"))

    def compute_loss(self, booster: Any, data: Any) -> Loss | None:
        # Reading dart's predictions makes it drop trees in preparation for another round.
        if self.reader.has_rescaling(booster):
            return None
        labels = loss.sample_rows(data.get_field("label"))
        predictions = numpy.empty((booster.num_model_per_iteration(), data.num_data()))
        basic, length = sys.modules["lightgbm.basic"], ctypes.c_int64()
        handle = getattr(booster, "_handle", None) or booster.handle
        pointer = predictions.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
        basic._safe_call(basic._LIB.LGBM_BoosterGetPredict(handle, ctypes.c_int(0), ctypes.byref(length), pointer))
        objective = "".join(re.findall(r"\nobjective=(.*)", booster.model_to_string(1)))
        return loss.measure_loss(loss.select_loss(objective), labels, loss.sample_rows(predictions.T))

    def get_scores(self, booster: Any) -> list[Score]:
        names = [name for name in booster.name_valid_sets if name in booster.best_score]
        scores = ((f"{name} {metric}", value) for name in names for metric, value in booster.best_score[name].items())
        return [Score(name, float(value)) for name, value in scores if math.isfinite(value)]

    def has_first_finisher_policy(self) -> bool:
        """After 0.1.1, lightgbm_ray takes the model of the first rank to return, and terminates the others."""
        version = getattr(sys.modules.get("lightgbm_ray"), "__version__", "")
        return [int(part) for part in re.findall(r"\d+", version)] > [0, 1, 1]


def read_config(booster: Any) -> dict[str, str]:
    config = {name: str(value) for name, value in booster.params.items() if _UNWRITTEN_PARAMS.match(name)}
    config.update(re.findall(r"\n\[(\w+): (.*)\](?=\n)", booster.model_to_string(1).partition("\nend of trees")[2]))
    return config


def _find_classes() -> list[Any]:
    """Return the classes of the calling classifier, which numbers those of its own shard."""
    stack = (frame for frame in frames.walk_stack(sys._getframe()) if frames.get_package(frame) == "lightgbm")
    candidates = (getattr(frame.f_locals.get("self"), "_classes", None) for frame in stack)
    return next((list(classes) for classes in candidates if classes is not None), [])


def _get_sampler(data: Any) -> RowSampler:
    if data.used_indices is not None and data not in samplers:
        samplers[data] = _get_sampler(data.reference).select_rows(data.used_indices)
    return get_sampler(data)


def _find_rank(machines: list[str], port: int) -> int | None:
    """Return the index of the first of `machines` with a local address and `port`, as LightGBM does."""
    local_ips = (socket.gethostbyname(socket.gethostname()), "127.0.0.1")
    entries = [re.split("[: ]", machine.strip()) for machine in machines]
    return next((rank for rank, entry in enumerate(entries) if entry[0] in local_ips and entry[-1] == str(port)), None)


def _instrument_network(set_network: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(set_network)
    def wrapper(
        booster: Any, machines: Any, local_listen_port: int = 12400, listen_time_out: int = 120, num_machines: int = 1
    ) -> Any:
        entries = machines.split(",") if isinstance(machines, str) else list(machines)
        group = params.compute_digest(repr(entries).encode())
        rank, size = _find_rank(entries, local_listen_port), int(num_machines)
        _networks[booster] = fits.Collective(group, rank, size)
        if isinstance(fit := fits.get_current_fit(), _Fit):
            fit.network = _networks[booster]
        timeout, port = 60.0 * listen_time_out, int(local_listen_port)
        send_report(Connect("lightgbm", group, rank, size, timeout, port, threading.get_native_id()))
        return set_network(booster, machines, local_listen_port, listen_time_out, num_machines)

    return wrapper


def _instrument_dataset(dataset: Any) -> None:
    def initialize(lazy_init: Callable[..., Any], self: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
        sampler = samplers[self] = RowSampler()
        # Before 4.0, LightGBM replaces each matrix of a list by a flattened one.
        original_data = data.copy() if type(data) is list else data
        result = lazy_init(self, data, *args, **kwargs)
        if not sampler.has_batches:
            sampler.add_batch(original_data, query_sizes=kwargs.get("group"))
        return result

    def push_batch(push_rows: Callable[..., Any], self: Any, data: Any) -> Any:
        # Reading a `Sequence` runs the job's code, so the probe must not read it a second time.
        samplers[self].add_batch(data)
        return push_rows(self, data)

    wrap_function(dataset, "_lazy_init", initialize)
    wrap_function(dataset, "_push_rows", push_batch)


def _reset_parameter(reset_parameter: Callable[..., Any], booster: Any, params: dict[str, Any]) -> Any:
    result = reset_parameter(booster, params)
    fits.record_params(booster, params)
    return result


def _log_validation(eval_valid: Callable[..., Any], booster: Any, *args: Any, **kwargs: Any) -> Any:
    results = eval_valid(booster, *args, **kwargs)
    if fit := fits.find_fit(booster):
        for result in results:
            fit.validation_logs.setdefault(f"{result[0]} {result[1]}", []).append(result[2])
    return results


def _instrument_model_to_string(to_string: Callable[..., str]) -> Callable[..., str]:
    """Collect metrics before `train` reloads its booster from `to_string`, which discards its data and predictions."""

    @wraps(to_string)
    def wrapper(booster: Any, *args: Any, **kwargs: Any) -> str:
        if (fit := fits.find_fit(booster)) and sys._getframe(1).f_globals.get("__name__") == "lightgbm.engine":
            fit.collect_metrics()
        return to_string(booster, *args, **kwargs)

    return wrapper


def _get_saved_rounds(booster: Any, num_iteration: int | None = None, *args: Any, **kwargs: Any) -> int | None:
    return _Fit.reader.get_best_rounds(booster) if num_iteration is None else max(int(num_iteration), 0) or None


def _parse_save_args(booster: Any, filename: Any, *args: Any, **kwargs: Any) -> tuple[Any, int | None]:
    return filename, _get_saved_rounds(booster, *args, **kwargs)


def _parse_to_string_args(booster: Any, *args: Any, **kwargs: Any) -> tuple[None, int | None]:
    return None, _get_saved_rounds(booster, *args, **kwargs)


def _get_predict_rounds(booster: Any, data: Any, start_iteration: int = 0, *args: Any, **kwargs: Any) -> int | None:
    rounds = _get_saved_rounds(booster, *args, **kwargs)
    return rounds and rounds + max(start_iteration, 0)


def _instrument_basic(module: Any) -> None:
    booster, reader = module.Booster, _Fit.reader
    booster.update = fits.instrument_update(booster.update, _Fit)
    booster.set_network = _instrument_network(booster.set_network)
    for name in ("__del__", "free_network"):
        setattr(booster, name, fits.instrument_finalizer(getattr(booster, name)))
    booster.save_model = uses.instrument_save(booster.save_model, reader, _parse_save_args)
    to_string = uses.instrument_save(booster.model_to_string, reader, _parse_to_string_args)
    booster.model_to_string = _instrument_model_to_string(to_string)
    booster.predict = uses.instrument_predict(booster.predict, reader, _get_predict_rounds)
    wrap_function(booster, "reset_parameter", _reset_parameter)
    wrap_function(booster, "eval_valid", _log_validation)
    for name in ("model_from_string", "rollback_one_iter", "shuffle_models", "set_leaf_output"):
        if hasattr(booster, name):
            setattr(booster, name, uses.instrument_mutator(getattr(booster, name)))
    _instrument_dataset(module.Dataset)


def _normalize_error(error: str) -> str:
    """Remove whether a rank was sending or receiving when its connection broke, which depends on timing."""
    return re.sub(r"Socket (send|recv) error", "Socket error", error)


def _get_link_timeout(version: tuple[int, ...], timeout: float | None) -> float:
    """Return the effective timeout. Before 4.7, LightGBM sets it on its sockets in a form that Linux rejects."""
    seconds = 120 * 60 if timeout is None else timeout
    return seconds if version >= (4, 7) and seconds > 0 else math.inf


LIBRARY = Library(
    hooks={"lightgbm.basic": _instrument_basic, "lightgbm.engine": partial(fits.instrument_calls, _Fit)},
    reader=_Fit.reader,
    error_class="LightGBMError",
    error_noise=None,
    normalize_error=_normalize_error,
    get_link_timeout=_get_link_timeout,
)
