"""Reads environment.yml and pixi.lock. A conda package is replaced by PyPI's release of the same version.

The two ecosystems do not share a namespace, so only packages whose name on PyPI is known are replaced.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from ruamel.yaml import YAML

from windthrow.stacks import sources
from windthrow.stacks.lock_files import base
from windthrow.stacks.sources import get_public_names, parse_name

_PYPI_NAMES = {
    **dict.fromkeys(("py-xgboost", "py-xgboost-cpu", "py-xgboost-gpu"), "xgboost"),
    **{f"ray-{extra}": f"ray[{extra}]" for extra in ("default", "train", "tune", "data")},
    "ray-all": "ray[default,train,tune,data]",
    "ray-core": "ray",
    "dask": "dask[array,dataframe,distributed]",
    "dask-core": "dask",
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "pytorch": "torch",
    "python-tzdata": "tzdata",
    "redis-py": "redis",
    # On conda-forge these are not the Python packages.
    "redis": "",
    "tzdata": "",
}
_MATCH_SPEC = re.compile(r"(?:\S+::)?([\w.-]+)\s*(.*?)(?:(?<=[\w*])[ =][\w*.]+)?")
_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


def read_environment(path: Path, architecture: str) -> base.Dependencies:
    specifiers, pip_lines = {}, []
    for entry in YAML(typ="base").load(path.read_bytes())["dependencies"]:
        if isinstance(entry, dict):
            pip_lines += entry["pip"]
        elif match := _MATCH_SPEC.fullmatch(entry):
            specifiers[match[1].lower()] = _convert_version(match[2], has_build=match.end(2) < len(entry))
        else:
            raise base.make_error(path, entry, f"{entry!r} is not a conda package specification")
    files = [path.parent / match[1] for line in pip_lines if (match := re.match(r"-r\s*(?:file:)?(.+)", line))]
    pip_lines = [line for line in pip_lines if not line.startswith("-r")]
    return replace(_translate_packages(path, specifiers, pip_lines), files=files)


def _convert_version(text: str, has_build: bool) -> str:
    """Convert a conda version to a specifier. In conda, `=1.2` is any 1.2.x, unless a build follows it."""
    if not (match := re.fullmatch(r"(=?)(\d[\w.]*?)(\.?\*)?", text)):
        return "" if text.lstrip("=") == "*" else text
    return f"=={match[2]}.*" if match[3] or (match[1] and not has_build) else f"=={match[2]}"


def read_pixi_lock(path: Path, architecture: str) -> base.Dependencies:
    lock = YAML(typ="base").load(path.read_bytes())
    details = {entry.get("conda") or entry.get("pypi") or entry.get("url"): entry for entry in lock["packages"]}
    selections = {}
    for name, environment in lock["environments"].items():
        platforms = environment["packages"]
        # A lock for another platform still gives the versions.
        entries = platforms.get(_PLATFORMS.get(architecture)) or next(iter(platforms.values()), ())
        selections[name] = _read_pixi_environment(path, entries, details)
    locked_pins = [text for selection in selections.values() for text in selection.requirements]
    # The default environment, unless another has more of the libraries under test.
    missing = {name: base.find_missing_libraries(selections[name].requirements, locked_pins) for name in selections}
    return selections[min(selections, key=lambda name: (len(missing[name]), name != "default"))]


def _read_pixi_environment(path: Path, entries: Iterable[Any], details: Mapping[str, Any]) -> base.Dependencies:
    specifiers, pip_lines = {}, []
    for entry in entries:
        if location := entry.get("pypi"):
            package = details[location]
            url_target = base.format_url_target(location.removeprefix("direct+"), path.parent)
            target = f"=={package['version']}" if sources.is_pypi(location) else url_target
            pip_lines.append(base.format_requirement(package["name"], (), target))
        elif (url := entry.get("conda", "")).endswith((".conda", ".tar.bz2")):
            name, version, _ = url.rpartition("/")[2].rsplit("-", 2)
            specifiers[name] = f"=={version}"
        else:
            source = next(iter(entry.values()))
            raise base.make_error(path, source, f"{source} is built by pixi, and a node installs only Python packages")
    return _translate_packages(path, specifiers, pip_lines)


def _translate_packages(path: Path, specifiers: dict[str, str], pip_lines: list[str]) -> base.Dependencies:
    python = specifiers.pop("python", "")
    requirements, preferences, omissions = [], [], []
    for conda_name, specifier in specifiers.items():
        name = _PYPI_NAMES.get(conda_name, conda_name)
        if not name or parse_name(name) in map(parse_name, pip_lines):  # pip installs over conda
            continue
        if parse_name(name) not in get_public_names():
            omissions.append(conda_name)
            # If a package from PyPI depends on this name, it gets this version.
            if re.fullmatch(r"[a-z][\w.-]*[a-z\d]==\d+(\.\d+)*", pin := name + specifier.removesuffix(".*")):
                preferences.append(pin)
            continue
        try:
            requirements.append(str(Requirement(name + specifier)))
        except InvalidRequirement:
            cause = f"the version {specifier!r} of {conda_name} has no equivalent on PyPI; pin one version"
            raise base.make_error(path, conda_name, cause) from None
    name_list = ", ".join(omissions[:10]) + (f" and {len(omissions) - 10} more" if len(omissions) > 10 else "")
    note = f"{path.name}: conda packages with no known name on PyPI are installed only as dependencies: {name_list}"
    result = base.Dependencies([*requirements, *pip_lines], preferences=preferences, notes=[note] if omissions else [])
    return replace(result, python=python) if re.match(r"==3\.\d", python) else replace(result, requires_python=python)
