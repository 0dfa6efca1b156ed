"""Splits a file that is not a table into fields: JSON, a pickle, text such as YAML, or an archive of those."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Container, Iterator

from .. import model_search
from ..protocol.outputs import TREE_COUNT, Field
from ..secrecy import KnownSecrets, redact_spans
from . import databases
from .cells import NUMBER_PATTERN, is_timestamp, to_float
from .names import RUN_FIELD
from .pickles import read_pickle

MAX_FIELDS = 256
MAX_BYTES = 32_000_000
_TREE_START = re.compile(rb'(?m)^0:(?:\[|leaf)|"tree_index"|"nodeid\\?": 0,|^(?:\d+,)?\d+,(?:0,\d+-0|1,\d+-S0),')
"""The start of a tree in either library's dump: as text, as JSON, or from `trees_to_dataframe`."""
_PAIR = re.compile(r"([A-Za-z][\w .()/-]{0,40})(?:=\s*|:\s+)['\"]?([^\s,;'\"]+)")
_RUN_ID = re.compile(r"(?=\d*[a-f])[0-9a-f]{8}[0-9a-f-]*|\d\d([:-])\d\d\1\d\d[.\d]*")


def read_fields(file: Path, model_paths: Container[str], secrets: KnownSecrets) -> list[Field] | None:
    """Return None for a database, or beyond `MAX_FIELDS`. A string that is in `model_paths` is a pointer."""
    with file.open("rb") as stream:
        if stream.peek().startswith(databases.HEADER):
            return None
        leaves = list(itertools.islice(_iterate_leaves(stream), MAX_FIELDS + 1))
    if len(leaves) > MAX_FIELDS:
        return None
    return [_create_field(name, value, model_paths, secrets) for name, value in leaves if not RUN_FIELD.search(name)]


def is_dump(file: Path) -> bool:
    with file.open("rb") as stream:
        return bool(re.match(rb",?(Tree,Node,ID|tree_index,node_depth),", stream.readline(100)))


def _iterate_leaves(stream: IO[bytes]) -> Iterator[tuple[str, Any]]:
    for member in model_search.iterate_members(stream):
        if member is not stream:
            yield from _iterate_leaves(member)
            continue
        data = stream.read(MAX_BYTES)
        stream.seek(0)
        if data.startswith(b"\x80"):
            yield from _flatten_value(read_pickle(stream), "")
        elif tree_count := len(_TREE_START.findall(data)):
            yield from ((TREE_COUNT, tree_count), ("", data))
        elif model_data := model_search.read_model_data(stream):
            yield from ((f"attribute {name}", "") for name in model_search.list_attributes(model_data[0]))
        else:
            yield from _parse_data(data)


def _parse_data(data: bytes) -> Iterator[tuple[str, Any]]:
    with suppress(ValueError):
        return _flatten_value(json.loads(data), "")
    return _flatten_value(data, "") if b"\0" in data else _parse_lines(data.decode("utf-8", "replace").splitlines())


def _flatten_value(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, (dict, list)):
        yield name, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _flatten_value(item, f"{name}.{key}" if name else str(key))


def _parse_lines(lines: list[str]) -> Iterator[tuple[str, Any]]:
    """Yield each `name: value` and `name=value`, then the line's other words unless they describe the run."""
    for line in lines:
        yield from ((name.strip(), value) for name, value in _PAIR.findall(line))
        if not RUN_FIELD.search(rest := _PAIR.sub("", line)):
            yield from (("", word) for word in rest.replace(",", " ").split())


def _create_field(name: str, value: Any, model_paths: Container[str], secrets: KnownSecrets) -> Field:
    label = redact_spans(name, secrets.find_spans(name))[:200]
    if isinstance(value, (bytes, bytearray)):
        return Field(label, _compute_digest(value), len(value))
    text, number = redact_spans(str(value), secrets.find_spans(str(value))), None
    if NUMBER_PATTERN.fullmatch(text) and abs(to_float(text)) < 1e100:
        text, number = f"{float(text):.{15 if float(text).is_integer() else 4}g}", float(f"{float(text):.3g}")
    # A version number may name a directory such as `3` or `v3`.
    path = (os.path.realpath(text) if text.startswith("/") else text.rpartition("://")[2]).strip("./")
    paths = [path, f"v{path}"] if "version" in name.lower() else [path] if number is None else []
    target = next((path for path in paths if path in model_paths), "")
    if is_timestamp(text, to_float(value)):
        return Field(label, "", None, target)
    return Field(label, _compute_digest(_RUN_ID.sub("", text).encode("utf-8", "replace")), number, target)


def _compute_digest(data: bytes | bytearray) -> str:
    """Return a digest so short that many values share it: it shows a change, and cannot identify a value."""
    return hashlib.sha256(data).hexdigest()[:5]
