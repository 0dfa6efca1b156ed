"""Reports what a job does with its models: which it saves and where, and which it predicts with."""

from __future__ import annotations

import fcntl
import os
import stat
import sys
import time
from contextlib import suppress
from typing import Any, Callable

from .. import layout
from ..capture.sampler import capture_prediction
from ..protocol.reports import Predicted, ProbeReadFailed, Report, Saved, SaveFailed, Saving
from . import columns, engines, fits, frames, models
from .connection import send_report
from .wrapping import wraps

_DELEGATING_PACKAGES = {"xgboost", "lightgbm", "sklearn", "pickle", "joblib", "cloudpickle", "dill", "pandas", "numpy"}
_COPYING_PACKAGES = {"copy", "multiprocessing", *engines.PACKAGES}
_COPYING_METHODS = {"__init__", "__copy__", "__deepcopy__", "train", "cv"}
_predictions: set[tuple[str, int, str]] = set()
Function = Callable[..., Any]


def instrument_save(save: Function, reader: models.Reader, parse_args: Function) -> Function:
    """Wrap `save`. `parse_args` maps its arguments to the path (or None) and the saved round count (None for all)."""

    @wraps(save)
    def wrapper(booster: Any, *args: Any, **kwargs: Any) -> Any:
        path, is_from_job, failure = None, False, None
        if not models.bypass.is_active:
            try:
                path, max_rounds = parse_args(booster, *args, **kwargs)
                is_from_job = path is not None or _is_requested_by_job()
                _report_saved(reader, booster, path, max_rounds, is_from_job)
            except Exception as error:
                failure = repr(error)
        if path is not None:
            _send_event(booster, Saving())
        try:
            with models.bypass_hooks():
                result = save(booster, *args, **kwargs)
        except Exception as error:
            if is_from_job and not failure:
                _send_event(booster, SaveFailed(type(error).__name__))
            raise
        _report_failure(reader, booster, "saved", failure)
        if is_from_job and path is None:
            parts = result.values() if isinstance(result, dict) else [result]
            _send_event(booster, Saving(sum(len(part) for part in parts if isinstance(part, (str, bytes, bytearray)))))
        return result

    return wrapper


def _send_event(booster: Any, report: Report) -> None:
    fit = fits.find_fit(booster) or fits.get_current_fit()
    fit.send(report) if fit and fit.is_running else send_report(report)


def _report_failure(reader: models.Reader, booster: Any, action: str, failure: str | None) -> None:
    """Report `failure` once the library has accepted the call. An untrained booster has no model to identify."""
    if failure:
        with suppress(Exception), models.bypass_hooks():
            if reader.count_rounds(booster):
                message = f"the probe could not read a model that the job {action}: {failure}"
                _send_event(booster, ProbeReadFailed(message))


def _report_saved(reader: models.Reader, booster: Any, path: Any, max_rounds: int | None, is_from_job: bool) -> None:
    fit = fits.find_fit(booster) or fits.get_current_fit()
    if fit and fit.has_loop_ended() and fit.is_training(booster):
        fit.end(booster, None)
    fit = fit if fit and fit.is_running else None
    if not (is_from_job or fit):
        return
    real_path = None if path is None else _resolve_path(path)
    report = Saved(models.identify_model(reader, booster, max_rounds), is_from_job, real_path, frames.find_job_line())
    report.open_file = _find_open_file() if is_from_job and path is None else ""
    report.rounds_without_trees = fit.empty_round_count if fit else 0
    _send_event(booster, report)


def _find_open_file() -> str:
    """Return the empty file that this process has just opened for writing, as it does for `pickle.dump`."""
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            status, mode = os.fstat(int(descriptor)), fcntl.fcntl(int(descriptor), fcntl.F_GETFL)
            is_new = stat.S_ISREG(status.st_mode) and not status.st_size and time.time() - status.st_mtime < 1
            if is_new and status.st_nlink and mode & (os.O_ACCMODE | os.O_APPEND) == os.O_WRONLY:
                return os.readlink(f"/proc/self/fd/{descriptor}")
    return ""


def _resolve_path(path: Any) -> str:
    """Return `path` as an absolute path, resolving the symbolic link of a `workload.shared` directory."""
    directory, name = os.path.split(os.path.abspath(os.path.expanduser(os.fspath(path))))
    real_directory = os.path.realpath(directory)
    return str(os.path.join(real_directory if real_directory.startswith(layout.SHARED) else directory, name))


def instrument_slice(getitem: Function, reader: models.Reader) -> Function:
    """Wrap `getitem` to report a slice taken during a fit, which may be saved much later as its checkpoint."""

    @wraps(getitem)
    def wrapper(booster: Any, rounds: Any) -> Any:
        sliced_booster, fit = getitem(booster, rounds), fits.find_fit(booster)
        if fit and fit.is_running and not models.bypass.is_active and isinstance(rounds, slice) and not rounds.start:
            with suppress(Exception):
                model = models.identify_model(reader, booster, reader.count_rounds(sliced_booster))
                fit.send(Saved(model, by_job=False))
        return sliced_booster

    return wrapper


def instrument_predict(predict: Function, reader: models.Reader, get_rounds: Function) -> Function:
    """Wrap `predict`. `get_rounds` maps its arguments to the round count that it uses (None for all)."""

    @wraps(predict)
    def wrapper(booster: Any, *args: Any, **kwargs: Any) -> Any:
        failure = None
        if not (models.bypass.is_active or fits.get_current_fit() or hasattr(booster, models.PROBE_COPY_ATTRIBUTE)):
            try:
                data = args[0] if args else kwargs.get("data")
                _report_prediction(reader, booster, get_rounds(booster, *args, **kwargs), data)
            except Exception as error:
                failure = repr(error)
        result = predict(booster, *args, **kwargs)
        _report_failure(reader, booster, "predicted with", failure)
        return result

    return wrapper


def instrument_mutator(replace: Function) -> Function:
    """Wrap a method that replaces a booster's trees."""

    @wraps(replace)
    def wrapper(booster: Any, *args: Any, **kwargs: Any) -> Any:
        models.invalidate_cache(booster)
        return replace(booster, *args, **kwargs)

    return wrapper


def _report_prediction(reader: models.Reader, booster: Any, rounds: int | None, data: Any) -> None:
    if fit := fits.find_fit(booster):
        if fit.is_updating:
            return
        if fit.has_loop_ended():
            fit.end(booster, None)
    model = models.identify_model(reader, booster)
    report = Predicted(model, min(rounds or model.rounds, model.rounds), frames.find_job_line())
    # LightGBM does not compare a frame's names with the model's.
    names = columns.get_columns(data) if getattr(data, "ndim", 0) == 2 else []
    has_names = getattr(data, "feature_names", None) or (names and names == columns.get_features(booster))
    report.has_unchecked_columns = not has_names
    is_first_call = (key := (model.digest, report.rounds, report.line)) not in _predictions
    _predictions.add(key)
    capture_prediction(model.digest, data, is_first_call)
    if is_first_call:
        _send_event(booster, report)


def _is_requested_by_job() -> bool:
    for frame in frames.walk_stack(sys._getframe()):
        if frames.get_package(frame) not in _DELEGATING_PACKAGES:
            return frames.get_package(frame) not in _COPYING_PACKAGES
        if frame.f_code.co_name in _COPYING_METHODS:
            return False
    return False
