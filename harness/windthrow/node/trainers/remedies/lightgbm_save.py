"""An atomic, checked replacement for LightGBM's `save_model`."""

from typing import Any

from .atomic_write import write_atomically


def save_lightgbm_model(booster: Any, path: Any, **kwargs: Any) -> None:
    """Write what `booster.save_model(path, **kwargs)` would."""
    write_atomically(path, booster.model_to_string(**kwargs).encode())
