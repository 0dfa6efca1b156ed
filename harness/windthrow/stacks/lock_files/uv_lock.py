"""Reads uv.lock, through `uv export`."""

from pathlib import Path
from typing import Any

from windthrow.common.errors import InputError
from windthrow.common.programs import uv
from windthrow.stacks import local, sources
from windthrow.stacks.lock_files import base
from windthrow.stacks.sources import PackageIndex

_EXPORT = ("export", "--frozen", "--no-hashes", "--no-header", "--no-annotate", "--no-editable", "--all-extras")


def find_workspace_locks(directory: Path) -> list[Path]:
    """Return the lock of the workspace that has `directory` as a member, if there is one."""
    for root in directory.parents:
        workspace = (root / "uv.lock").is_file() and local.read_pyproject(root, "tool", "uv", "workspace")
        if workspace and (directory / "pyproject.toml").is_file():
            is_member, is_excluded = (
                any(directory.full_match(root / pattern) for pattern in workspace.get(key, []))
                for key in ("members", "exclude")
            )
            return [root / "uv.lock"] if is_member and not is_excluded else []
    return []


def read_lock(path: Path, architecture: str) -> base.Dependencies:
    directory = path.parent
    path = path if path.is_file() else find_workspace_locks(directory)[0]
    lock = local.read_toml(path)
    packages, project = lock.get("package", []), local.read_pyproject(directory, "project")
    names = [package["name"] for package in packages]
    base.check_is_current(path, directory, project.get("dependencies", []), names)
    conflicts = [item for conflict in lock.get("conflicts", []) for item in conflict]
    options = [f"--no-{kind}={item[kind]}" for item in conflicts for kind in ("extra", "group") if kind in item]
    options += [f"--no-emit-package={project['name']}"] if "name" in project else []
    # The selection grows until it has every library under test that the lock pins.
    for selection in (["--no-dev"], ["--no-dev", "--all-packages"], ["--all-groups", "--all-packages"]):
        try:
            requirements = uv.run_uv(*_EXPORT, *options, *selection, *uv.ANY_PYTHON, cwd=directory).splitlines()
        except uv.UvError as error:
            raise InputError(f"{path}: {error}") from None
        locked_names = [package["name"] for package in packages if "registry" in package["source"]]
        if not (omissions := base.find_missing_libraries(requirements, locked_names)):
            break
    else:
        name, advice = min(omissions), "choose with `uv export`, and give its output as the stack"
        raise base.make_error(path, name, f"{name} is only in extras or groups that conflict; {advice}")
    settings = [local.read_pyproject(root, "tool", "uv") for root in (directory, path.parent)]
    indexes = {
        package["name"]: _find_index(registry, path.parent, settings)
        for package in packages
        if (registry := package["source"].get("registry")) and not sources.is_pypi(registry)
    }
    return base.Dependencies(requirements, indexes=indexes, requires_python=lock.get("requires-python", ""))


def _find_index(registry: str, root: Path, settings: list[Any]) -> PackageIndex:
    """Return the index at `registry`, with the name, login and format from the project's `settings`."""
    if "://" not in registry:
        directory = (root / registry).resolve()
        return PackageIndex(directory.as_uri(), is_flat=not any(directory.glob("*/index.html")))
    for table in settings:
        flat_indexes = [{"url": url, "format": "flat"} for url in table.get("find-links", [])]
        for index in (*table.get("index", []), *flat_indexes):
            if sources.normalize_url(index["url"]) == sources.normalize_url(registry):
                return PackageIndex(index["url"], index.get("name", ""), index.get("format") == "flat")
    return PackageIndex(registry)
