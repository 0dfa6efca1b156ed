"""Merges a case, an axis value or the command-line options into a scenario's base keys."""

from collections.abc import Sequence
from typing import Any

from windthrow.common.errors import InputError
from windthrow.common.yaml_loader import List, Map, SourceLocation

_ATOMIC_KEYS = ("stack", "expect")


def split_key(key: str) -> list[str]:
    """Split the dotted `key`. A package name is not split, as it may contain dots."""
    return key.split(".", 1) if key.startswith("packages.") else key.split(".")


def merge_layer(base: Map, layer: Map, atomic_keys: Sequence[str] = _ATOMIC_KEYS) -> Map:
    """Return `base` with `layer` applied: maps merge, other values are replaced, and a null deletes its key."""
    result = Map(base)
    for key, value in layer.items():
        if isinstance(value, Map) and key not in atomic_keys:
            base_value = result.get(key)
            value = merge_layer(base_value if isinstance(base_value, Map) else Map(), value, ())
        result[key] = value
        if key in layer.locations:
            result.locations[key] = layer.locations[key]
        if value is None:
            del result[key]
            result.locations.pop(key, None)
    return result


def assign_path(
    target: Any, path: Sequence[str], value: Any, location: SourceLocation, atomic_keys: Sequence[str] = _ATOMIC_KEYS
) -> Any:
    """Return a copy of `target` with `value` at `path`. A number in `path` is a list index."""
    step, subpath = path[0], path[1:]
    if isinstance(target, list):
        if not (step.isdecimal() and int(step) < len(target)):
            raise InputError(f"{location}: axis index {step!r} is invalid for a list of {len(target)}; the first is 0")
        items = List(target)
        items[int(step)] = assign_path(target[int(step)], subpath, value, location, ()) if subpath else value
        return items
    if not isinstance(target, Map | None):
        raise InputError(f"{location}: cannot set the axis key {step!r} in {target!r}, which is not a map")
    entries = Map(target or ())
    if not subpath:
        return merge_layer(entries, Map({step: value}, {step: location}), atomic_keys)
    entries[step] = assign_path(entries.get(step), subpath, value, location, ())
    entries.locations.setdefault(step, location)
    return entries


def is_set_by(layer: Any, key: str) -> bool:
    """Return whether `layer` sets the dotted `key`, directly or by replacing a parent."""
    for depth, step in enumerate(split_key(key)):
        if not isinstance(layer, dict):
            return True
        if step not in layer:
            return False
        if depth == 0 and step in _ATOMIC_KEYS:
            return True
        layer = layer[step]
    return True
