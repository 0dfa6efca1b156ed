"""Opens a kit for replay, and rejects a scenario that would use files, variables or URLs outside the kit."""

import email
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from windthrow.common import yaml_loader
from windthrow.common.errors import InputError
from windthrow.common.values import resolve_path
from windthrow.job.launchers import find_code_files
from windthrow.scenario import cells
from windthrow.scenario.cells import Cell, Overrides
from windthrow.tools.kit import unpack
from windthrow.tools.kit.manifest import WHEELS, KitManifest
from windthrow.tools.report.text import to_printable

_ROOT_KEYS, _STACK_KEYS = {"folder", "cases"}, {"python", "requirements"}
_PIN = r"[A-Za-z0-9][\w.-]*==[\w.+!-]+"
_WHEEL = rf"\./{WHEELS}/\w[\w.+!-]*\.whl"
_MAX_WHEEL_BYTES, _MAX_WHEEL_MEMBERS = 2_000_000_000, 50_000


@contextmanager
def open_kit(file: Path, overrides: Overrides) -> Iterator[tuple[KitManifest, Cell]]:
    with tempfile.TemporaryDirectory(prefix="windthrow-kit-") as temp_directory:
        root = Path(temp_directory).resolve()
        try:
            manifest = unpack.unpack_kit(file, root)
            yield manifest, _load_cell(root, manifest, overrides)
        except InputError as error:
            message = str(error).replace(f"{root}/", f"{file}: ").replace(str(root), str(file))
            raise InputError(to_printable(message)) from None


def _load_cell(root: Path, manifest: KitManifest, overrides: Overrides) -> Cell:
    """Check the kit's scenario and only then load it, because loading accesses the paths that it names."""
    file = _resolve_inside(root, root, manifest.scenario)
    config = yaml_loader.load_file(file)
    if set(config) != _ROOT_KEYS or not isinstance(config["cases"], dict) or manifest.case not in config["cases"]:
        raise InputError(f"{file}:1:1: a kit's scenario has just `folder`, and `cases` with {manifest.case!r}")
    if file.parent != root:
        raise InputError(f"{file}: a kit's scenario must be in its root directory")
    directory = _resolve_inside(root, root, config["folder"])
    for name, case in config["cases"].items():
        for path, message in _find_violations(case, root, directory):
            raise InputError(yaml_loader.format_error(config, ["cases", name, *path], message))
    return next(cell for cell in cells.load_cells(file, overrides) if cell.case == manifest.case)


def _resolve_inside(root: Path, base: Path, text: Any) -> Path:
    path = resolve_path(base, text).resolve() if isinstance(text, str) and "\0" not in text else None
    if not path or not path.is_relative_to(root):
        raise InputError(f"{root}: the path {str(text)[:200]!r} leads out of the kit")
    return path


def _find_violations(case: Any, root: Path, directory: Path) -> Iterator[tuple[list[str], str]]:
    match case:
        case {"workload": dict(workload), "stack": dict(stack)} if set(stack) == _STACK_KEYS and "packages" not in case:
            data = workload.get("data")
            if workload.get("mounts") or (isinstance(data, dict) and data.get("path")):
                yield ["workload", "mounts"], "a kit may not access a host directory"
            if workload.get("env_from_host"):
                yield ["workload", "env_from_host"], "a kit may not read a host variable"
            paths = [workload.get(key) for key in ("script", "notebook", "rayjob", "verify")]
            paths += _to_list(workload.get("files") or [])
            paths += [bucket.get("from") for bucket in _to_list(workload.get("buckets")) if isinstance(bucket, dict)]
            for text in paths:
                if text is not None:
                    _resolve_inside(root, directory, text)
            if argv := workload.get("command"):
                argv = [*_to_list(argv), *map(str, workload.get("args") or [])]
                for file in find_code_files([*map(str, argv)], directory):
                    _resolve_inside(root, directory, str(file))
            _check_pins(_resolve_inside(root, directory, stack["requirements"]), root)
        case _:
            yield ["stack"], "a kit's case has a `workload`, and a `stack` of just `python` and `requirements`"


def _to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _check_pins(lock: Path, root: Path) -> None:
    """Reject options and URLs in `lock`, which could make uv fetch from any host."""
    if lock.parent != root or not lock.is_file():
        raise InputError(f"{lock}: a kit's lock must be a file in its root directory")
    for line_number, line in enumerate(lock.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        if re.fullmatch(_WHEEL, line, re.ASCII) and (root / line).is_file():
            _check_wheel(root / line)
        elif line and not _is_pin(line):
            raise InputError(f"{lock}:{line_number}: {line[:100]!r} is neither NAME==VERSION nor a wheel in the kit")


def _is_pin(line: str) -> bool:
    """Return whether `line` is NAME==VERSION. uv treats anything with an archive suffix as a file."""
    return bool(re.fullmatch(_PIN, line, re.ASCII)) and not re.search(r"(?i)\.(whl|zip|t[a-z]*z2?|tar(\.\w+)?)$", line)


def _check_wheel(wheel: Path) -> None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            unpack.check_archive(archive, str(wheel), _MAX_WHEEL_BYTES, _MAX_WHEEL_MEMBERS)
            for name in (name for name in archive.namelist() if name.endswith("/METADATA")):
                with archive.open(name) as metadata:
                    requirements = email.message_from_bytes(metadata.read(1 << 22)).get_all("Requires-Dist", [])
                if any("@" in str(requirement) for requirement in requirements):
                    raise InputError(f"{wheel}: this wheel has a direct URL dependency")
    except unpack.ZIP_ERRORS as error:
        raise InputError(f"{wheel}: this is not a valid wheel: {error}") from None
