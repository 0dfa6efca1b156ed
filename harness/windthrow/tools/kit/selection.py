"""Decides which of a job's files, and of the files in its local wheels, go into a kit."""

import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from pathlib import PurePosixPath

from windthrow.common.redaction import file_kinds
from windthrow.common.redaction.values import list_settings
from windthrow.common.values import to_argv
from windthrow.engines import ENGINES
from windthrow.node.probe import libraries
from windthrow.scenario.spec import Spec
from windthrow.stacks.sources import PYPI_NAMES
from windthrow.tools.kit import usage

_PUBLIC_PACKAGES = {*PYPI_NAMES, *ENGINES, *(engine.package for engine in ENGINES.values())}
_PUBLIC_PACKAGES |= {f"{name}{suffix}" for name in libraries.NAMES for suffix in ("", "_ray")}
_WHEEL_INFRASTRUCTURE = re.compile(r"[^/]+\.dist-info/.*|[^/]+\.pth|.*\.so(\.\d+)*|.*/py\.typed")


class Omission(StrEnum):
    DATA = "data, which only `--include` adds"
    UNUSED = "code that the job does not use"


def select_omissions(
    spec: Spec,
    files: Mapping[str, bytes],
    wheels: Mapping[str, Mapping[str, bytes]],
    entry_points: Iterable[str],
    bucket_sources: Sequence[str],
    has_overlays: bool,
) -> dict[str, Omission]:
    """Return the files to leave out, with the reason. A member of one of `wheels` is named `WHEEL/MEMBER`."""
    members = {wheel: {f"{wheel}/{name}": data for name, data in content.items()} for wheel, content in wheels.items()}
    public_wheels = {wheel for wheel in wheels if any(name.split("/")[0] in _PUBLIC_PACKAGES for name in wheels[wheel])}
    candidates = dict(ChainMap(dict(files), *(members[wheel] for wheel in wheels if wheel not in public_wheels)))
    workload = spec.workload
    texts = [*to_argv(workload.command or []), workload.module or ""]
    texts += [value for _, value in list_settings(workload.model_dump(mode="json"))]
    texts += ["Makefile"] if "make" in " ".join(texts).split() else []
    graph = usage.ReachableFiles(candidates)
    graph.add_roots([*entry_points, *(name for name in files if name.endswith("/sitecustomize.py"))], texts)
    for name in (name for name in candidates if name.endswith(".dist-info/entry_points.txt")):
        used_files = (candidates[path] for path in graph.used_paths)
        graph.add_roots([], _list_entry_points(candidates[name], texts, used_files))

    retained_names = set()
    for wheel, content in wheels.items():
        names = members[wheel].keys()
        retained_names |= {f"{wheel}/{name}" for name in content if _WHEEL_INFRASTRUCTURE.fullmatch(name)}
        # A library that is under test is imported by other packages, whose code is not read here.
        if wheel in public_wheels or (has_overlays and not names & graph.used_paths):
            retained_names |= {name for name in names if not file_kinds.is_data_file(name)}
        elif any(name.endswith((".so", ".pth")) for name in names):  # their imports cannot be read
            graph.add_roots([name for name in names if name.endswith(".py")], [])

    omissions = {}
    for name, data in sorted(ChainMap(dict(files), *members.values()).items()):
        is_code = usage.is_code(name, data)
        if name in graph.used_paths and (is_code or not any(map(PurePosixPath(name).is_relative_to, bucket_sources))):
            continue
        if name not in retained_names:
            omissions[name] = Omission.UNUSED if is_code else Omission.DATA
    return omissions


def _list_entry_points(data: bytes, texts: Iterable[str], used_files: Iterable[bytes]) -> list[str]:
    """Return the targets of the console scripts and plugins in `data` whose names the job mentions."""
    scripts = (content.decode(errors="replace") for content in used_files if not content.startswith(b"\0"))
    tokens = set(re.findall(r"[\w.-]+", " ".join([*texts, *scripts])))
    entries = re.findall(r"(?m)^([\w.-]+)\s*=\s*([\w.]+)", data.decode(errors="replace"))
    return [module for name, module in entries if name in tokens]
