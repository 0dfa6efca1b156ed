"""Reduces a notebook to its source, since stored outputs, attachments and widget state hold the user's data."""

import json
from typing import Any

_CELL_KEYS, _METADATA_KEYS = ("cell_type", "id", "source"), ("kernelspec", "language_info")


def strip_outputs(data: bytes) -> bytes | None:
    """Return the notebook `data` without its outputs, or None if it is not a notebook of format 4."""
    try:
        notebook = json.loads(data)
        metadata = _select_keys(notebook.get("metadata", {}), _METADATA_KEYS)
        cells = [_strip_cell(cell) for cell in notebook["cells"]]
        stripped = _select_keys(notebook, ("nbformat", "nbformat_minor")) | {"metadata": metadata, "cells": cells}
    except ValueError, KeyError, TypeError, AttributeError:
        return None
    return data if stripped == notebook else json.dumps(stripped, indent=1).encode()


def _strip_cell(cell: dict[str, Any]) -> dict[str, Any]:
    """Strip `cell` but for its tags, which papermill uses to find parameters and nbclient to skip cells."""
    outputs: dict[str, Any] = {"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else {}
    return {**_select_keys(cell, _CELL_KEYS), "metadata": _select_keys(cell.get("metadata", {}), ("tags",)), **outputs}


def _select_keys(mapping: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: mapping[key] for key in keys if key in mapping}


def list_code(data: bytes) -> list[str]:
    cells = json.loads(stripped)["cells"] if (stripped := strip_outputs(data)) else []
    return ["".join(cell.get("source", "")) for cell in cells if cell["cell_type"] == "code"]
