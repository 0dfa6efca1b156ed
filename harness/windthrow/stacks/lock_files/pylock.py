"""Reads pylock.toml, the standard lock file."""

from pathlib import Path

from packaging.pylock import Package, Pylock, PylockValidationError

from windthrow.stacks import local, sources
from windthrow.stacks.lock_files import base
from windthrow.stacks.sources import PackageIndex


def read_lock(path: Path, architecture: str) -> base.Dependencies:
    try:
        lock = Pylock.from_dict(local.read_toml(path))
    except PylockValidationError as error:
        raise ValueError(error) from None
    declared_requirements = local.read_pyproject(path.parent, "project").get("dependencies", [])
    base.check_is_current(path, path.parent, declared_requirements, [package.name for package in lock.packages])

    def select_packages(*groups: str) -> list[str]:
        variables = {"extras": frozenset[str](lock.extras or ()), "dependency_groups": frozenset(groups)}
        return [
            base.format_requirement(package.name, (), _format_target(package, path), marker)
            for package in lock.packages
            if (marker := package.marker and base.reduce_marker(package.marker, architecture, variables)) != ""
        ]

    defaults = lock.default_groups or ()
    all_pins = select_packages(*defaults, *lock.dependency_groups or ())
    private_packages = [package for package in lock.packages if package.index and not sources.is_pypi(package.index)]
    indexes = {str(package.name): PackageIndex(str(package.index)) for package in private_packages}
    requirements = base.select_groups(select_packages(*defaults), all_pins)
    return base.Dependencies(requirements, indexes=indexes, requires_python=str(lock.requires_python or ""))


def _format_target(package: Package, path: Path) -> str:
    if vcs := package.vcs:
        url = vcs.url or (path.parent / str(vcs.path)).as_uri()
        return base.format_vcs_target(vcs.type, url, vcs.commit_id, vcs.subdirectory)
    if directory := package.directory:
        return base.format_url_target(f"{directory.path}/{directory.subdirectory or ''}", path.parent)
    locations = [str(wheel.path or wheel.url) for wheel in package.wheels or ()]
    locations = locations or [str(file.path or file.url) for file in (package.sdist, package.archive) if file]
    if package.version and (package.index or all(map(sources.is_pypi, locations))):
        return f"=={package.version}"
    if len(locations) > 1:
        cause = f"{package.name} has several wheels that are not PyPI's, and no `index`; add the index that has them"
        raise base.make_error(path, package.name, cause)
    return base.format_url_target(locations[0], path.parent)
