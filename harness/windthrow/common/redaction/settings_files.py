"""Finds the secrets in a job's settings files."""

import itertools
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from windthrow.common import source_files
from windthrow.common.redaction import file_kinds, formats
from windthrow.common.redaction.detection import detect_encoding, is_word_like, scan_file, select_distinctive
from windthrow.common.redaction.values import find_in_setting, list_texts

_MAX_SETTINGS_BYTES = 1_000_000
_MAX_SIMILAR_FILES = 200
"""More files than this with one suffix, at one depth of a directory, are a data set."""
_MAX_SECRETS_PER_FILE = 500
"""A file with more matches is a table, with a column such as `token`."""


def list_settings_files(root: Path, files: Iterable[Path]) -> Iterator[Path]:
    """Yield those of `files`, which are `root` or below it, that may hold settings. No file is opened."""
    groups: dict[tuple[int, str], list[Path]] = defaultdict(list)
    for file in files:
        name = str(file).removeprefix(str(root.parent))
        if file_kinds.is_data_file(name):
            continue
        if file_kinds.is_credentials_file(name) or file_kinds.has_settings_name(file.name):
            yield file
        elif file == root or file_kinds.has_settings_suffix(name):
            groups[name.count(os.sep), file.suffix].append(file)
    yield from (file for group in groups.values() if len(group) <= _MAX_SIMILAR_FILES for file in group)


def find_in_paths(roots: Iterable[Path]) -> Iterator[str]:
    """Yield the secrets in the settings files at or below each of `roots`."""
    for root in roots:
        for file in list_settings_files(root, source_files.list_files(root)):
            secrets = set(find_in_file(file.name, _read_settings(file)))
            if len(secrets) <= _MAX_SECRETS_PER_FILE:
                yield from sorted(itertools.filterfalse(is_word_like, secrets))


def has_private_key(file: Path) -> bool:
    return any(formats.find_private_keys(_decode_settings(_read_settings(file))))


def _read_settings(file: Path) -> bytes:
    """Return no bytes for a file that is too large to be settings, or that the job cannot read either."""
    with suppress(PermissionError):
        return file.read_bytes() if file.stat().st_size <= _MAX_SETTINGS_BYTES else b""
    return b""


def _decode_settings(data: bytes) -> str:
    encoding = detect_encoding(data)
    return data.decode(encoding, "replace").removeprefix("\ufeff") if encoding else ""


@lru_cache(maxsize=256)
def find_in_file(name: str, data: bytes) -> list[str]:
    text = _decode_settings(data)
    secrets = select_distinctive(text, scan_file(name, text))
    if file_kinds.is_credentials_file(name) and len(tokens := text.split()) == 1:
        secrets += select_distinctive(tokens[0], [(0, len(tokens[0]))])
    # The job prints a value as it has parsed it, without the file's escapes.
    for escaped_secret in [secret for secret in secrets if "\\" in secret]:
        with suppress(ValueError):
            secrets.append(json.loads(f'"{escaped_secret}"'))
    if name.lower().endswith((".yaml", ".yml", ".json")) and "apiVersion" in text:
        with suppress(YAMLError, RecursionError):
            secrets += _find_in_manifest(list(YAML(typ="base").load_all(text)), set())
    return secrets


def _find_in_manifest(node: Any, visited_ids: set[int]) -> Iterator[str]:
    """Yield a manifest's secrets. A variable's name and value are two keys, and every value of a Secret counts."""
    if id(node) in visited_ids or not isinstance(node, dict | list):
        return
    visited_ids.add(id(node))
    match node:
        case {"kind": "Secret", **rest}:
            values = (value for key in ("data", "stringData") for _, value in list_texts("", rest.get(key)))
            yield from (line.strip() for value in values for line in value.splitlines())
        case {"name": str(name), "value": str(value)}:
            yield from find_in_setting(name, value)
    for child in node.values() if isinstance(node, dict) else node:
        yield from _find_in_manifest(child, visited_ids)
