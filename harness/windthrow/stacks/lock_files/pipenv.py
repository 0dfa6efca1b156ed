"""Reads Pipfile.lock."""

import json
from pathlib import Path
from typing import Any

from windthrow.stacks import sources
from windthrow.stacks.lock_files import base
from windthrow.stacks.sources import PackageIndex, parse_name


def read_lock(path: Path, architecture: str) -> base.Dependencies:
    categories = json.loads(path.read_bytes())
    metadata = categories.pop("_meta")
    urls = {source["name"]: source["url"] for source in metadata["sources"]}
    pins: dict[str, list[str]] = {category: [] for category in categories}
    indexes = {}
    for category, packages in categories.items():
        for name, package in packages.items():
            target = _format_target(package, path.parent)
            pin = base.format_requirement(name, package.get("extras", ()), target, package.get("markers"))
            pins[category].append(pin)
            if (index := package.get("index")) and index not in urls:
                raise base.make_error(path, name, f"the index {index!r} of {name} is not among the lock's sources")
            if index and not sources.is_pypi(urls[index]):
                indexes[parse_name(name)] = PackageIndex(urls[index], index)
    # An indirect dependency has no `index`, and may have come from any source. The first replaces PyPI.
    options = [
        f"{'--extra-index-url' if url_index else '--index-url'} {url}"
        for url_index, url in enumerate(urls.values())
        if not sources.is_pypi(url)
    ]
    requirements = base.select_groups(pins["default"], [pin for category in pins.values() for pin in category])
    requires = metadata.get("requires", {})
    python = requires.get("python_version") or requires.get("python_full_version")
    return base.Dependencies([*options, *requirements], indexes=indexes, python=python)


def _format_target(package: dict[str, Any], directory: Path) -> str:
    if "git" in package:
        return base.format_vcs_target("git", package["git"], package["ref"], package.get("subdirectory"))
    location = package.get("path") or package.get("file")
    return base.format_url_target(location, directory) if location else str(package["version"])
