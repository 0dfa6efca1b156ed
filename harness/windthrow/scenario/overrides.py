"""Parses `--stack`, `--with` and `--axes`."""

from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from pydantic import ValidationError

from windthrow.common.errors import InputError
from windthrow.common.yaml_loader import Map, SourceLocation, load_file
from windthrow.scenario import validation_errors
from windthrow.scenario.cells import Overrides
from windthrow.scenario.spec import Variations
from windthrow.stacks.spec import check_requirement, check_shipped_name


def parse_overrides(
    stack: str | None, with_packages: Sequence[str] | None, axes_file: Path | None = None, lock: Path | None = None
) -> Overrides:
    packages, overlays = {}, []
    try:
        if stack:
            check_shipped_name(stack)
        for text in with_packages or ():
            path = Path(text).expanduser()
            if text.startswith((".", "/", "~")) or (" @ " not in text and ("/" in text or text.endswith(".whl"))):
                if not path.exists():
                    raise ValueError(f"there is no file or directory {text!r}")
                overlays.append(str(path.resolve()))
            elif (package := Requirement(check_requirement(text))).url or package.extras or package.marker:
                overlays.append(text)
            else:
                packages[package.name] = str(package.specifier) or "latest"
    except ValueError as error:
        raise InputError(f"on the command line: {error}") from None
    return Overrides(stack, packages, tuple(overlays), _read_axes(axes_file) if axes_file else Map(), lock)


def _read_axes(file: Path) -> Map:
    """Read `file`, which has `axes` in a scenario's syntax, to be applied to every scenario."""
    document = load_file(file, example="packages.xgboost: [2.0.3, 2.1.4]")
    if list(document) != ["axes"]:
        document = Map({"axes": document}, {"axes": SourceLocation(file, 1, 1)})
    axes = document["axes"]
    for key, values in (axes if isinstance(axes, Map) else Map()).items():
        location = axes.locations[key]
        if not isinstance(values, list | dict):
            raise InputError(f"{location}: {key}: expected a list of values, such as [2.0.3, 2.1.4]")
        if key == "packages" and isinstance(values, dict) and not all(isinstance(v, dict) for v in values.values()):
            raise InputError(f"{location}: write each package's axis as one dotted key, such as `packages.ray`")
    try:
        Variations.model_validate(document)
    except ValidationError as error:
        raise validation_errors.to_input_error(error, Variations, document) from None
    if not axes:
        raise InputError(f"{file}:1:1: there is no axis in this file")
    return Map(axes)
