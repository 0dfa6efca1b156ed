"""Reads poetry.lock. Its older versions have no groups or markers, so uv follows the project's own dependencies."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from windthrow.stacks import local, sources
from windthrow.stacks.lock_files import base
from windthrow.stacks.sources import PackageIndex, parse_name


def read_lock(path: Path, architecture: str) -> base.Dependencies:
    lock = local.read_toml(path)
    packages, pyproject = lock.get("package", []), local.read_pyproject(path.parent)
    project, poetry = pyproject.get("project", {}), pyproject.get("tool", {}).get("poetry", {})
    production = [
        *(project.get("dependencies") or _convert_table(poetry.get("dependencies", {}))),
        *(text for extra in project.get("optional-dependencies", {}).values() for text in extra),
    ]
    production = [text for text in production if parse_name(text) != parse_name(project.get("name", ""))]
    tables = [poetry.get("dev-dependencies", {})]
    tables += [group.get("dependencies", {}) for group in poetry.get("group", {}).values()]
    development = [text for table in tables for text in _convert_table(table)]
    development += [text for group in pyproject.get("dependency-groups", {}).values() for text in group]
    names = [package["name"] for package in packages]
    roots = production
    if base.find_missing_libraries(_find_reachable_names(roots, packages), names):
        roots = [*production, *(text for text in development if isinstance(text, str))]
    base.check_is_current(path, path.parent, roots, names)
    reachable_names, counts = _find_reachable_names(roots, packages), Counter(names)
    # The lock decides the versions and URLs, so a root keeps only its extras and its marker.
    parsed_roots = map(Requirement, roots)
    requirements = [base.format_requirement(root.name, root.extras, "", root.marker) for root in parsed_roots]
    constraints, preferences, indexes = list[str](), list[str](), dict[str, PackageIndex]()
    for package in packages:
        name, source, marker = parse_name(package["name"]), package.get("source", {}), _get_marker(package)
        pin = base.format_requirement(name, (), _format_target(package, path.parent), marker)
        if source.get("type") == "legacy" and not sources.is_pypi(source["url"]):
            indexes[name] = PackageIndex(source["url"], source.get("reference", ""))
        is_ambiguous = counts[package["name"]] > 1 and not marker
        (preferences if is_ambiguous else constraints).append(pin)
        if source and name in reachable_names:
            requirements.append(name if is_ambiguous else pin)
    requires_python = _convert_python(lock.get("metadata", {}).get("python-versions", "*"))
    return base.Dependencies(requirements, constraints, preferences, indexes, requires_python=requires_python)


def _get_marker(package: Mapping[str, Any]) -> str:
    markers = package.get("markers", "")
    marker = markers if isinstance(markers, str) else markers.get("main", "")
    return "" if "extra" in marker else marker


def _format_target(package: Mapping[str, Any], directory: Path) -> str:
    match source := package.get("source", {}):
        case {"type": "git", "url": url, "resolved_reference": revision}:
            return base.format_vcs_target("git", url, revision, source.get("subdirectory"))
        case {"type": "directory" | "file" | "url", "url": location}:
            return base.format_url_target(location, directory)
    return f"=={package['version']}"


def _find_reachable_names(roots: list[str], packages: list[Any]) -> set[str]:
    reachable_names, frontier = set[str](), set(map(parse_name, roots))
    while frontier:
        reachable_names |= frontier
        parents = [package for package in packages if parse_name(package["name"]) in frontier]
        frontier = {parse_name(name) for parent in parents for name in parent.get("dependencies", ())} - reachable_names
    return reachable_names


def _convert_table(dependencies: Mapping[str, Any]) -> Iterator[str]:
    """Yield the entries of a `[tool.poetry.dependencies]` table as requirements without versions."""
    for name, value in dependencies.items():
        if name == "python":
            continue
        for entry in value if isinstance(value, list) else [value if isinstance(value, dict) else {}]:
            markers = [entry.get("markers"), entry.get("platform") and f"sys_platform == '{entry['platform']}'"]
            if "python" in entry:
                specifier = SpecifierSet(_convert_python(entry["python"]))
                markers.append(base.format_python_marker(specifier.contains) or "python_version < '3'")
            marker = " and ".join(f"({marker})" for marker in markers if marker)
            yield base.format_requirement(name, entry.get("extras", ()), "", marker)


def _convert_python(constraint: str) -> str:
    """Convert Poetry's constraint on Python to a specifier. One with alternatives is taken to allow any version."""
    if "|" in constraint:
        return ""
    operators = {"^": ">=", "~": "==", "": "==", "=": "=="}
    return ",".join(
        f"=={major}.{minor}.*"
        if operators.get(operator) == "==" and minor
        else f"{operators.get(operator, operator)}{major}{'.' + minor if minor else ''}{rest}"
        for operator, major, minor, rest in re.findall(r"([<>=!~^]*)\s*(\d+)(?:\.(\d+))?([.\d*]*)", constraint)
    )
