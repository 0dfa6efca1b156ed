"""Computes a model's loss on its training rows, from the library's cached predictions.

The library's evaluation is not used, because in a collective it communicates with the other ranks.
"""

from __future__ import annotations

import math
import re
from typing import Any

from ..protocol.provenance import Loss
from .rows import numpy

MAX_ROWS = 20_000
_OBJECTIVE_PATTERNS = {
    "log loss": r"logistic|logitraw|^binary( |$)|^cross_entropy( |$)",
    "multiclass log loss": r"^multi",
    "Poisson deviance": r"poisson|tweedie",
    "absolute error": r"absoluteerror|regression_l1",
    "root mean squared error": r"squarederror|^reg:linear|^regression( |$)|huber|gamma",
}
_DEFAULT_LOSS = "unexplained variance"
"""For ranking, quantile and custom objectives: it requires only that predictions correlate with the labels."""


def select_loss(objective: str) -> str:
    return next((name for name, pattern in _OBJECTIVE_PATTERNS.items() if re.search(pattern, objective)), _DEFAULT_LOSS)


def sample_rows(values: Any) -> Any:
    """Return at most `MAX_ROWS` evenly spaced rows of `values`."""
    return values[:: math.ceil(len(values) / MAX_ROWS)].astype("float64")


def measure_loss(name: str, labels: Any, predictions: Any) -> Loss | None:
    """Compute the loss `name`. `predictions` are probabilities or values, not margins, with one row per label."""
    if name == "multiclass log loss":
        labels = labels.reshape(-1, 1) == numpy.arange(predictions.shape[1])
    if labels.size != predictions.size:
        return None
    labels, predictions = labels.reshape(len(labels), -1), predictions.reshape(len(labels), -1)
    with numpy.errstate(all="ignore"):
        value, baseline = (_compute_loss(name, labels, array) for array in (predictions, labels.mean(0) + 0 * labels))
    is_finite = math.isfinite(value) and numpy.isfinite(predictions).all()
    return Loss(name, value if is_finite else None, baseline) if math.isfinite(baseline) else None


def _compute_loss(name: str, labels: Any, predictions: Any) -> float:
    def log(values: Any) -> Any:
        return numpy.log(numpy.maximum(values, 1e-15))

    if name == "log loss":
        return float(-(labels * log(predictions) + (1 - labels) * log(1 - predictions)).mean())
    if name == "multiclass log loss":
        return float(-(labels * log(predictions)).sum(1).mean())
    if name == "Poisson deviance":
        return float(2 * (labels * (log(labels) - log(predictions)) - labels + predictions).mean())
    if name == "absolute error":
        return float(abs(labels - predictions).mean())
    if name == _DEFAULT_LOSS:
        has_variance = numpy.ptp(labels) and numpy.ptp(predictions)
        covariance = ((labels - labels.mean()) * (predictions - predictions.mean())).mean()
        return float(1 - (covariance / labels.std() / predictions.std()) ** 2) if has_variance else 1.0
    return float(((labels - predictions) ** 2).mean() ** 0.5)
