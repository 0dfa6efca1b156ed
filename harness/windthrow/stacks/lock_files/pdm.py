"""Reads pdm.lock. It does not record where a package came from, so the project's sources are searched first."""

import os
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import platformdirs

from windthrow.stacks import local, sources
from windthrow.stacks.lock_files import base
from windthrow.stacks.sources import PackageIndex, parse_name


def read_lock(path: Path, architecture: str) -> base.Dependencies:
    lock = local.read_toml(path)
    packages, project = lock.get("package", []), local.read_pyproject(path.parent, "project")
    names = [parse_name(package["name"]) for package in packages]
    base.check_is_current(path, path.parent, project.get("dependencies", []), names)
    production_groups = {"default", *map(parse_name, project.get("optional-dependencies", ()))}
    production_pins, all_pins = [], []
    for package in packages:
        if "groups" not in package:
            cause = f"{package['name']} has no `groups`; run `pdm lock --update-reuse --strategy inherit_metadata`"
            raise base.make_error(path, package["name"], cause)
        target = _format_target(package, path.parent)
        pin = base.format_requirement(package["name"], package.get("extras", ()), target, package.get("marker"))
        all_pins.append(pin)
        if production_groups.intersection(map(parse_name, package["groups"])):
            production_pins.append(pin)
    indexes = {
        name: PackageIndex(source["url"], source["name"], source.get("type") == "find_links")
        for source in _read_sources(path.parent)
        for name in names
        if any(fnmatch(name, pattern.lower().replace("_", "-")) for pattern in source.get("include_packages", ()))
    }
    targets = [target.get("requires_python", "") for target in lock.get("metadata", {}).get("targets", [])]
    requirements = [*read_options(path.parent), *base.select_groups(production_pins, all_pins)]
    return base.Dependencies(requirements, indexes=indexes, requires_python=targets[0] if len(targets) == 1 else "")


def read_options(directory: Path) -> list[str]:
    """Return PDM's sources as lines of a requirements file. One that is named `pypi` replaces the default index."""
    options = []
    for source in _read_sources(directory):
        option = "--index-url" if source["name"] == "pypi" else "--extra-index-url"
        options.append(f"{'--find-links' if source.get('type') == 'find_links' else option} {source['url']}")
    return options


def _read_sources(directory: Path) -> list[dict[str, Any]]:
    """Merge the sources of the user's configuration, the project's, and pyproject.toml, by name."""
    sources_by_name: dict[str, dict[str, Any]] = {}
    for path in (platformdirs.user_config_path("pdm") / "config.toml", directory / "pdm.toml"):
        table = local.read_toml(path, "pypi")
        for name, source in {"pypi": table, **table}.items():
            if isinstance(source, dict):
                sources_by_name[name] = sources_by_name.get(name, {}) | source | {"name": name}
    if url := os.environ.get("PDM_PYPI_URL"):
        sources_by_name["pypi"] = {"name": "pypi", "url": url}
    for source in local.read_pyproject(directory, "tool", "pdm").get("source", []):
        sources_by_name[source["name"]] = sources_by_name.get(source["name"], {}) | source
    return [
        source | {"url": source["url"].replace("file:///${PROJECT_ROOT}", directory.as_uri())}
        for source in sources_by_name.values()
        if "url" in source and not sources.is_pypi(source["url"])
    ]


def _format_target(package: dict[str, Any], directory: Path) -> str:
    if "git" in package:
        return base.format_vcs_target("git", package["git"], package["revision"], package.get("subdirectory"))
    if location := package.get("path") or package.get("url"):
        return base.format_url_target(location.removeprefix("file:///${PROJECT_ROOT}/"), directory)
    return f"=={package['version']}"
