"""Finds the secrets among a job's arguments, variables and parameters."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from windthrow.common.redaction import names
from windthrow.common.redaction.detection import is_word_like, scan_text, select_distinctive
from windthrow.node.secrecy import MIN_SECRET_LENGTH, PLACEHOLDER, KnownSecrets, redact_spans

VALUE_KEYS = ("command", "args", "env", "params")
"""The keys of a `workload` that can hold a secret."""
_VARIABLE = re.compile(r"\$\{\w+\}|^\$[A-Z_][A-Z_\d]*$|\$WINDTHROW_")


def list_settings(workload: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each text under the `VALUE_KEYS` of `workload`, with the name of its variable, parameter or option."""
    command = workload.get("command") or []
    yield from list_texts("", [workload.get("env"), workload.get("params")])
    yield from _list_arguments([*([command] if isinstance(command, str) else command), *workload.get("args", [])])


def list_texts(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield each string nested in `value`, with its nearest key."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from list_texts(key, item)


def _list_arguments(argv: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each value with the name of its option. A word with spaces may be a shell line, so it is split too."""
    for previous, word in zip(["", *argv], argv, strict=False):
        option = previous if previous.startswith("-") and "=" not in previous else ""
        name, _, value = word.partition("=")
        if value.strip("=") and " " not in name:
            yield from _list_arguments([f"--{name.lstrip('-')}", value]) if "=" in value else [(name, value)]
        if not word.startswith("-"):
            yield option, word
        if len(parts := split_command(word)) > 1 and not names.is_secret(option or name, word):
            yield from _list_arguments(parts)


def split_command(line: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(line)
    return line.split()


def find_in_setting(name: str, value: str) -> list[str]:
    """Return `value` if it may be a secret, or else the secrets within it."""
    return [value] if names.may_be_secret(name, value) else select_distinctive(value, scan_text(value))


def find_in_scenario(config: Mapping[str, Any], directory: Path) -> list[str]:
    """Return the secrets in the scenario `config` that must not be written to disk.

    A value that the scenario also uses elsewhere, such as the password `spark`, is excluded: it is readable there, and
    redacting it in the job's output would break paths and patterns. So is the path of a file in `directory`.
    """
    workload = config.get("workload", {})
    other_keys = {key: value for key, value in workload.items() if key not in VALUE_KEYS}
    public_text = json.dumps({**config, "title": "", "workload": other_keys}, ensure_ascii=False)
    secrets = (secret for secret in _select_secrets(list_settings(workload)) if secret not in public_text)
    return exclude_paths(secrets, directory)


def exclude_paths(secrets: Iterable[str], directory: Path) -> list[str]:
    """Drop values such as that of `--credentials key.json`, which only locate a secret."""
    return [secret for secret in secrets if not os.path.exists(directory / os.path.expanduser(secret))]


def _select_secrets(settings: Iterable[tuple[str, str]]) -> list[str]:
    """Stricter than `find_in_setting`: a run's ID or a column's name must stay readable in the job's output."""
    secrets = []
    for name, value in settings:
        secrets += [value[start:end] for start, end in scan_text(value)]
        if names.is_secret(name, value):
            secrets.append(value)
        elif not (names.is_resource_name(name) or is_word_like(value)):
            secrets += find_in_setting(name, value)
    literals = [secret for secret in dict.fromkeys(secrets) if not (PLACEHOLDER in secret or _VARIABLE.search(secret))]
    return [secret for secret in literals if len(secret) >= MIN_SECRET_LENGTH]


def find_in_arguments(argv: Sequence[str]) -> list[str]:
    return exclude_paths(_select_secrets(_list_arguments(argv)), Path())


def redact_arguments(argv: Sequence[str]) -> list[str]:
    return redact_value(list(argv), KnownSecrets(find_in_arguments(argv)))


def redact_value[T](value: T, secrets: KnownSecrets) -> T:
    """Return a copy of the JSON-like `value` with `secrets` replaced in each string."""
    return map_texts(value, lambda text: redact_spans(text, secrets.find_spans(text)))


def map_scenario(config: Mapping[str, Any], function: Callable[[str], str]) -> dict[str, Any]:
    """Return a copy of the scenario `config` with `function` applied to each string that can hold a secret."""
    fields = config["workload"].items()
    workload = {key: map_texts(value, function) if key in VALUE_KEYS else value for key, value in fields}
    title = {"title": function(config["title"])} if config.get("title") else {}
    return {**config, **title, "workload": workload}


def map_texts[T](value: T, function: Callable[[str], str]) -> T:
    """Return a copy of the JSON-like `value` with `function` applied to each string but the keys."""
    if isinstance(value, dict):
        return cast(T, {key: map_texts(item, function) for key, item in value.items()})
    if isinstance(value, list):
        return cast(T, [map_texts(item, function) for item in value])
    return cast(T, function(value)) if isinstance(value, str) else value
