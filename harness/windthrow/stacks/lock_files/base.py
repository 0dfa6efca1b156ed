"""The common representation of all lock formats, and the rules that they share."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement

from windthrow.common.errors import InputError
from windthrow.common.versions import get_library_name
from windthrow.stacks.sources import LIBRARIES, PackageIndex, parse_name
from windthrow.stacks.spec import PYTHONS


@dataclass(frozen=True)
class Dependencies:
    requirements: Sequence[str] = ()
    """Lines of a requirements file. Relative paths start at the lock's directory."""
    constraints: Sequence[str] = ()
    preferences: Sequence[str] = ()
    indexes: Mapping[str, PackageIndex] = field(default_factory=dict)
    """The only index from which a package may come, by canonical name."""
    files: Sequence[Path] = ()
    """Requirements files."""
    python: str | None = None
    requires_python: str = ""
    notes: Sequence[str] = ()


def make_error(path: Path, text: str, cause: str) -> InputError:
    """Return an error for the first line of `path` that contains `text` as a whole word."""
    pattern = re.compile(rf"(?i)(?<![\w-]){re.escape(text)}(?![\w-])")
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    line_number = next((number for number, line in enumerate(lines, 1) if pattern.search(line)), 1)
    return InputError(f"{path}:{line_number}: {cause}")


def check_is_current(lock: Path, directory: Path, requirements: Iterable[str], packages: Collection[str]) -> None:
    """Reject a lock that lacks one of the project's `requirements`, whose version and index would be unknown."""
    pyproject, locked_names = directory / "pyproject.toml", set(map(parse_name, packages))
    for text in requirements:
        try:
            requirement = Requirement(text)
        except InvalidRequirement as error:
            raise make_error(pyproject, text, str(error)) from None
        if not requirement.marker and parse_name(text) not in locked_names:
            cause = f"{requirement.name} is not in {lock.name}, which is out of date; lock the project again"
            raise make_error(pyproject, requirement.name, cause)


def find_missing_libraries(requirements: Iterable[str], packages: Iterable[str]) -> set[str]:
    """Return the libraries under test that are in `packages`, and not in `requirements`."""
    libraries = set(map(get_library_name, LIBRARIES.intersection(map(parse_name, packages))))
    return libraries - {get_library_name(parse_name(text)) for text in requirements}


def select_groups(production_pins: list[str], all_pins: list[str]) -> list[str]:
    """Return `production_pins`, unless only a development group has one of the libraries under test."""
    return all_pins if find_missing_libraries(production_pins, all_pins) else production_pins


def format_requirement(name: str, extras: Iterable[str], target: str, marker: Marker | str | None = None) -> str:
    """Return a PEP 508 line. `target` is a version specifier, or `@ URL`."""
    text = f"{name}[{','.join(extras)}] {target}" + (f" ; {marker}" if marker else "")
    return str(Requirement(text))


def format_vcs_target(system: str, url: str, revision: str, subdirectory: str | None) -> str:
    url = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", url.removeprefix(f"{system}+"))
    return f"@ {system}+{url}@{revision}" + (f"#subdirectory={subdirectory}" if subdirectory else "")


def format_url_target(location: str, directory: Path) -> str:
    """Return the target for a URL, or for a path that is relative to `directory`."""
    return f"@ {location if '://' in location else (directory / location).resolve().as_uri()}"


def format_python_marker(is_allowed: Callable[[str], bool]) -> str:
    """Return a marker that is true on the Python versions for which `is_allowed` is."""
    return " or ".join(f"python_version == '{version}'" for version in filter(is_allowed, PYTHONS))


def reduce_marker(marker: Marker, architecture: str, variables: Mapping[str, frozenset[str]]) -> str:
    """Evaluate `marker` for a node, leaving only the Python version open. Return "" if it is never true."""
    node = {"os_name": "posix", "sys_platform": "linux", "platform_system": "Linux", "platform_machine": architecture}

    def is_true(version: str) -> bool:
        python = {"python_version": version, "python_full_version": f"{version}.99"}
        return marker.evaluate({**node, **python, **variables}, context="lock_file")

    return format_python_marker(is_true)
