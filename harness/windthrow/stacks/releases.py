"""Lists a package's releases through uv, so that its indexes, credentials and rules on yanked files apply."""

from packaging.version import Version

from windthrow.stacks.lock import Lock
from windthrow.stacks.solver import ResolutionError, Solver, SolveRequest


def find_newest(package: str, specifier: str, lock: Lock) -> Version | None:
    """Return the newest release within `specifier`, for the architecture and any allowed Python of `lock`."""
    results = (find_newest_on(python, package, specifier, lock) for python in (lock.python, *lock.other_pythons))
    return max(filter(None, results), default=None)


def find_newest_on(python: str, package: str, specifier: str, lock: Lock) -> Version | None:
    request = SolveRequest([package + specifier], sources=lock.sources)
    try:
        return next(iter(Solver(lock.architecture).solve_direct(python, request, "--prerelease", "disallow").values()))
    except ResolutionError:
        return None


def list_range(package: str, first: Version, last: Version, lock: Lock) -> list[Version]:
    """Return `first`, `last` and the releases between them, in ascending order."""
    releases, specifier = [], f">{first},<{last}"
    for python in (lock.python, *lock.other_pythons):
        while release := find_newest_on(python, package, specifier, lock):
            releases.append(release)
            specifier += f",!={release}"
    return [first, *sorted(releases), last]
