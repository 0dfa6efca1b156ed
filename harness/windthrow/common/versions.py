"""Reads package versions from a mapping of canonical names to version strings, such as `Lock.versions`."""

from collections.abc import Mapping

from packaging.version import InvalidVersion, Version

UNRELEASED = Version("99999")
"""The version of a package that is installed from a URL or a checkout: newer than every release."""


def get_library_name(distribution: str) -> str:
    """Return the library that `distribution` installs, such as `xgboost` for `xgboost-cpu`."""
    return "xgboost" if distribution == "xgboost-cpu" else distribution


def get_version(versions: Mapping[str, str], package: str) -> Version | None:
    """Return the version of `package`, or None if it is absent. A pre-release counts as its final release."""
    matches = (text for name, text in versions.items() if package in (name, get_library_name(name)))
    if (text := next(matches, None)) is None:
        return None
    try:
        return Version(Version(text).base_version)
    except InvalidVersion:
        return UNRELEASED


def is_older_than(versions: Mapping[str, str], package: str, release: str) -> bool:
    """Return True if `package` is present, and its version precedes `release`."""
    version = get_version(versions, package)
    return version is not None and version < Version(release)
