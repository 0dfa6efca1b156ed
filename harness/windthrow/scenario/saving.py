"""Writes scenario files, for the cells that `hunt` and `audit` generate."""

import itertools
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from windthrow.common.atomic import replace_file
from windthrow.common.redaction import values
from windthrow.job.assembly import SECRET_VARIABLE_PREFIX
from windthrow.scenario.cells import Cell

_JOB_KEYS = ("stack", "packages", "cluster", "services", "workload", "limits", "needs")


def get_job_config(cell: Cell) -> dict[str, Any]:
    """Return the keys of `cell` that define its job, without faults and expectations."""
    config = cell.spec.to_config()
    return {key: config[key] for key in _JOB_KEYS if key in config}


def format_overlay_hint(overlays: Iterable[str]) -> str:
    """Return a sentence with the `--with` options for `overlays`, which a file cannot store, or "" if none."""
    options = shlex.join(arg for overlay in values.redact_arguments(list(overlays)) for arg in ("--with", overlay))
    return f" Run it with {options!r}." if options else ""


def save_scenario(file: Path, config: Mapping[str, Any], comments: Iterable[str]) -> None:
    """Write the scenario `config` to `file`, with a host variable substituted for each secret."""
    config, variables = _replace_secrets(config, file.parent / config.get("folder", "."))
    if variables:
        comments = [*comments, f"Secrets are not stored. Export {', '.join(variables)} before you run this file."]
    yaml = YAML()
    yaml.width = 120
    yaml.indent(sequence=4, offset=2)
    yaml.representer.ignore_aliases = lambda value: True
    faults = {"faults": [_to_flow_map(fault) for fault in config["faults"]]} if "faults" in config else {}
    with replace_file(file) as temp_path, temp_path.open("w", encoding="utf-8") as stream:
        stream.writelines(f"# {comment}\n" for comment in comments)
        yaml.dump({**config, **faults}, stream)


def _replace_secrets(config: Mapping[str, Any], directory: Path) -> tuple[Mapping[str, Any], list[str]]:
    """Return `config` with references to new `env_from_host` variables, and the names of those variables."""
    secrets = values.find_in_scenario(config, directory)
    if not secrets:
        return config, []
    existing_names = config["workload"].get("env_from_host", [])
    names = (f"{SECRET_VARIABLE_PREFIX}{number}" for number in itertools.count(1))
    variables: dict[str, str] = defaultdict(lambda: next(name for name in names if name not in existing_names))
    pattern = re.compile("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))))
    substitute = partial(pattern.sub, lambda match: f"${{{variables[match[0]]}}}")
    workload = dict(config["workload"])
    for key in (key for key in ("command", "args", "env") if key in workload):
        workload[key] = values.map_texts(workload[key], substitute)
    workload["env_from_host"] = [*existing_names, *variables.values()]
    return {**config, "workload": workload}, list(variables.values())


def _to_flow_map(mapping: dict[str, Any]) -> CommentedMap:
    flow_map = CommentedMap(mapping)
    flow_map.fa.set_flow_style()
    return flow_map
