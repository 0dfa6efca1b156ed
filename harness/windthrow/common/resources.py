"""Locates files that are at the root of a clone, and inside the package in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def get_path(name: str) -> Path:
    data_directory = _PACKAGE / "data"
    return (data_directory if data_directory.is_dir() else _PACKAGE.parents[1]) / name
